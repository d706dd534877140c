cmake_minimum_required(VERSION 3.25)
project(toporeg VERSION 0.1.0 LANGUAGES CXX)

option(TOPOREG_CUDA "Build the CUDA kernels if that is possible" ON)
option(TOPOREG_PYTHON "Build the Python bindings" OFF)
option(TOPOREG_TESTS "Build the GoogleTest programs" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")

find_program(ccache ccache)
if(ccache)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${ccache})
endif()

include(cmake/torch.cmake)
include(cmake/cpu_kernels.cmake)

toporeg_add_cpu_kernels(toporeg_cpu)

set(op_sources
  csrc/modules/boundary.cpp
  csrc/modules/modules.cpp
  csrc/modules/sampler.cpp
  csrc/modules/separation_rate.cpp
  csrc/ops/autograd.cpp
  csrc/ops/boundary.cpp
  csrc/ops/checks.cpp
  csrc/ops/class_means.cpp
  csrc/ops/clouds.cpp
  csrc/ops/cpu.cpp
  csrc/ops/distances.cpp
  csrc/ops/dtm.cpp
  csrc/ops/fields.cpp
  csrc/ops/losses.cpp
  csrc/ops/plain_clouds.cpp
  csrc/ops/plain_losses.cpp
  csrc/ops/rips.cpp
  csrc/ops/separation.cpp)
add_library(toporeg SHARED ${op_sources})
# Most of the time for each of these files goes to PyTorch's headers, so they compile as one.
set_source_files_properties(${op_sources} PROPERTIES UNITY_GROUP ops)
set_target_properties(toporeg PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
add_library(toporeg::toporeg ALIAS toporeg)
target_compile_features(toporeg PUBLIC cxx_std_20)
target_compile_definitions(toporeg PRIVATE AT_PER_OPERATOR_HEADERS)
target_include_directories(toporeg PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(toporeg PUBLIC toporeg::torch PRIVATE toporeg_cpu)
set_target_properties(toporeg PROPERTIES INSTALL_RPATH "$ORIGIN/../../torch/lib")
include(cmake/cuda_kernels.cmake)

include(CMakePackageConfigHelpers)
configure_file(cmake/toporeg-config.cmake.in toporeg-config.cmake @ONLY)
write_basic_package_version_file(toporeg-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS toporeg EXPORT toporeg-targets LIBRARY DESTINATION lib)
install(EXPORT toporeg-targets NAMESPACE toporeg:: DESTINATION lib/cmake/toporeg)
install(DIRECTORY csrc/include/ DESTINATION include)
install(FILES cmake/torch.cmake ${PROJECT_BINARY_DIR}/toporeg-config.cmake
              ${PROJECT_BINARY_DIR}/toporeg-config-version.cmake
        DESTINATION lib/cmake/toporeg)

if(TOPOREG_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_library(TOPOREG_TORCH_PYTHON torch_python HINTS ${TOPOREG_TORCH_LIB} REQUIRED)
  # pybind11 comes with PyTorch's headers, in the version that its tensor casters expect.
  Python_add_library(_C MODULE WITH_SOABI csrc/python/bindings.cpp)
  target_compile_definitions(_C PRIVATE AT_PER_OPERATOR_HEADERS)
  target_include_directories(_C PRIVATE csrc)
  target_link_libraries(_C PRIVATE toporeg ${TOPOREG_TORCH_PYTHON})
  set_target_properties(_C PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  install(TARGETS _C LIBRARY DESTINATION .)
  add_subdirectory(train/kernels)
endif()

if(TOPOREG_TESTS)
  # Never built: it gives clang-tidy a compile command for each of those files.
  add_library(each_op OBJECT EXCLUDE_FROM_ALL ${op_sources})
  target_compile_definitions(each_op PRIVATE AT_PER_OPERATOR_HEADERS)
  target_link_libraries(each_op PRIVATE toporeg toporeg_cpu)

  enable_testing()
  add_subdirectory(tests/cpp)
endif()
