# A project of its own, which uses toporeg as any other would. See docs/cpp.md.
cmake_minimum_required(VERSION 3.25)
project(toporeg_training LANGUAGES CXX)

find_program(ccache ccache)
if(ccache)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${ccache})
endif()

find_package(toporeg REQUIRED)
find_package(ZLIB REQUIRED)

add_library(loop STATIC files.cpp loop.cpp)
target_link_libraries(loop PUBLIC toporeg::toporeg PRIVATE ZLIB::ZLIB)

foreach(program train_cifar10 train_mnist)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE loop)
endforeach()
