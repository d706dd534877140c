set(toporeg_instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND toporeg_instruction_sets avx2 avx512)
endif()
# Neither changes a result; without them, square roots and selects stay scalar.
set(toporeg_math_flags -fno-math-errno -fno-trapping-math)
set(toporeg_baseline_flags -DTOPOREG_VECTOR_BYTES=16)
set(toporeg_avx2_flags -DTOPOREG_VECTOR_BYTES=32 -mavx2 -mfma)
set(toporeg_avx512_flags -DTOPOREG_VECTOR_BYTES=64 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma
                         -mprefer-vector-width=512)

# The object library `name`_`set`: the vectorised kernels for one instruction set.
function(toporeg_add_instruction_set name set)
  add_library(${name}_${set} OBJECT ${PROJECT_SOURCE_DIR}/csrc/cpu/simd/clouds.cpp
                                    ${PROJECT_SOURCE_DIR}/csrc/cpu/simd/instruction_set.cpp)
  target_include_directories(${name}_${set} PRIVATE ${PROJECT_SOURCE_DIR}/csrc)
  target_compile_definitions(${name}_${set} PRIVATE TOPOREG_ISA=${set})
  target_compile_options(${name}_${set} PRIVATE
    ${toporeg_math_flags} -Wno-psabi ${toporeg_${set}_flags} ${ARGN})
  target_sources(${name} PRIVATE $<TARGET_OBJECTS:${name}_${set}>)
endfunction()

# The static library `name`: all CPU kernels, free of PyTorch. Further arguments are flags for it
# and for whatever links it.
function(toporeg_add_cpu_kernels name)
  set(sources boruvka.cpp channels.cpp cuts.cpp density.cpp directions.cpp distances.cpp dtm.cpp
              fields.cpp groups.cpp kernels.cpp rips.cpp separation.cpp sketch.cpp sparse_rips.cpp
              spatial_tree.cpp stencil.cpp tiles.cpp workers.cpp workspace.cpp)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/csrc/cpu/)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/csrc)
  target_compile_options(${name} PUBLIC ${ARGN})
  target_link_options(${name} PUBLIC ${ARGN})
  # By flag and not by path: at run time this must be the OpenMP library that PyTorch brings.
  target_compile_options(${name} PRIVATE -fopenmp ${toporeg_math_flags})
  target_link_options(${name} INTERFACE -fopenmp)
  foreach(set IN LISTS toporeg_instruction_sets)
    toporeg_add_instruction_set(${name} ${set} ${ARGN})
  endforeach()
endfunction()
