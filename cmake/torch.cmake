# Defines toporeg::torch from a LibTorch folder, or the folder of Python's torch package, on
# CMAKE_PREFIX_PATH. PyTorch's own config file is avoided: with a CUDA build of PyTorch it demands
# a CUDA toolkit, even of programs that use only the CPU.
if(TARGET toporeg::torch)
  return()
endif()

find_path(TOPOREG_TORCH_LIB libtorch_cpu.so HINTS ${toporeg_torch_hints} PATH_SUFFIXES lib)
if(NOT TOPOREG_TORCH_LIB)
  message(FATAL_ERROR "LibTorch was not found. Add its folder to CMAKE_PREFIX_PATH.")
endif()
find_path(TOPOREG_TORCH_INCLUDE torch/library.h HINTS ${TOPOREG_TORCH_LIB}/../include
          NO_CMAKE_SYSTEM_PATH REQUIRED)

add_library(toporeg::torch INTERFACE IMPORTED)
target_include_directories(toporeg::torch INTERFACE
  ${TOPOREG_TORCH_INCLUDE} ${TOPOREG_TORCH_INCLUDE}/torch/csrc/api/include)
# No symbol of libtorch is ever used, but loading it is what loads PyTorch's CUDA back end.
target_link_libraries(toporeg::torch INTERFACE
  "-Wl,--push-state,--no-as-needed,${TOPOREG_TORCH_LIB}/libtorch.so,--pop-state"
  ${TOPOREG_TORCH_LIB}/libtorch_cpu.so ${TOPOREG_TORCH_LIB}/libc10.so)
