# Gives the target toporeg its CUDA back end if PyTorch is a CUDA build and nvcc is there, GPU or
# not. Otherwise a CUDA tensor gets an error that says how to rebuild.
include(CheckLanguage)
if(TOPOREG_CUDA AND EXISTS ${TOPOREG_TORCH_LIB}/libc10_cuda.so)
  check_language(CUDA)
endif()

if(TOPOREG_CUDA AND CMAKE_CUDA_COMPILER)
  set(chosen_architectures "${CMAKE_CUDA_ARCHITECTURES}$ENV{CUDAARCHS}")
  enable_language(CUDA)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
    set(toporeg_has_cuda ON)
  else()
    message(WARNING "nvcc ${CMAKE_CUDA_COMPILER_VERSION} lacks C++20; toporeg needs 12 or later")
  endif()
endif()

if(NOT toporeg_has_cuda)
  message(STATUS "toporeg is built for the CPU only")
  target_sources(toporeg PRIVATE csrc/ops/no_cuda.cpp)
  return()
endif()

# Code for x.0 runs on every x.y, and the last one's PTX on later generations.
if(NOT chosen_architectures)
  set(usual 75-real 80-real 90)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND usual 100-real 120-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${usual}" CACHE STRING "CUDA architectures" FORCE)
endif()
message(STATUS "toporeg is built for the CUDA architectures ${CMAKE_CUDA_ARCHITECTURES}")

find_package(CUDAToolkit REQUIRED)
add_library(toporeg_cuda OBJECT
  cuda/band.cu cuda/boruvka.cu cuda/density.cu cuda/directions.cu cuda/distances.cu cuda/dtm.cu
  cuda/fields.cu cuda/rips.cu cuda/separation.cu)
target_include_directories(toporeg_cuda PRIVATE . csrc)
set_target_properties(toporeg_cuda PROPERTIES
  CUDA_VISIBILITY_PRESET hidden CUDA_COMPILER_LAUNCHER "${CMAKE_CXX_COMPILER_LAUNCHER}")
target_compile_options(toporeg_cuda PRIVATE -std=c++20)  # CMake 3.25.1 ignores CUDA_STANDARD 20.
if(TOPOREG_TESTS)
  target_compile_options(toporeg_cuda PRIVATE -Xptxas=--warn-on-spills -Werror=all-warnings)
endif()

target_sources(toporeg PRIVATE cuda/ops.cpp)
target_include_directories(toporeg PRIVATE .)
target_link_libraries(toporeg PRIVATE
  toporeg_cuda CUDA::cudart_static ${TOPOREG_TORCH_LIB}/libc10_cuda.so)
# This copy of the CUDA runtime stays apart from PyTorch's, whose version may differ.
target_link_options(toporeg PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
