# A project of its own, which uses toporeg as any other would. See docs/cpp.md.
cmake_minimum_required(VERSION 3.25)
project(train_mnist LANGUAGES CXX)

find_program(ccache ccache)
if(ccache)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${ccache})
endif()

find_package(toporeg REQUIRED)
find_package(ZLIB REQUIRED)

add_executable(train_mnist idx.cpp main.cpp)
target_link_libraries(train_mnist PRIVATE toporeg::toporeg ZLIB::ZLIB)
