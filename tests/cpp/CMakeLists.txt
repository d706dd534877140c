find_package(GTest REQUIRED)
include(GoogleTest)

function(toporeg_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
endfunction()

set(address_flags -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)  # Or clang-tidy would read these files twice.
toporeg_add_cpu_kernels(sanitised_cpu ${address_flags})
# AVX-512's lane count in plain instructions, so that it is tested on any processor.
set(toporeg_wide_flags -DTOPOREG_VECTOR_BYTES=64)
toporeg_add_instruction_set(sanitised_cpu wide ${address_flags})
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

toporeg_add_test(cpu_test SOURCES cpu/diagram_test.cpp cpu/field_test.cpp cpu/separation_test.cpp
                                  math_test.cpp
                 LIBRARIES sanitised_cpu)
gtest_discover_tests(cpu_test DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)  # So that skips show.

# The CUDA kernels' own source, on the emulator. Between them the two builds take both sides of
# each test of __CUDA_ARCH__.
function(toporeg_add_emulated_test name sanitiser architecture)
  add_library(${name}_emulator OBJECT cuda/emulator/emulator.cpp)  # Itself left unwatched.
  target_include_directories(${name}_emulator PUBLIC cuda/emulator)
  target_compile_definitions(${name}_emulator PUBLIC ${sanitiser} __CUDA_ARCH__=${architecture})
  toporeg_add_test(${name} LIBRARIES ${name}_emulator toporeg_cpu
    SOURCES cuda/diagram_test.cpp cuda/emulator_test.cpp cuda/kernels.cpp cuda/separation_test.cpp)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -Wno-unknown-pragmas ${ARGN})
  target_link_options(${name} PRIVATE ${ARGN})
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()
toporeg_add_emulated_test(cuda_asan_test EMULATE_UNDER_ASAN 750 ${address_flags})
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
toporeg_add_emulated_test(cuda_tsan_test EMULATE_UNDER_TSAN 900 -O1 -g1 -fsanitize=thread)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# With no_cuda.cpp in it, this program is a build without CUDA whatever the library is.
toporeg_add_test(api_test SOURCES api_test.cpp ${PROJECT_SOURCE_DIR}/csrc/ops/no_cuda.cpp
                 LIBRARIES toporeg)
set(manual ${PROJECT_SOURCE_DIR}/docs/cpp.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} page)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${page}")
file(CONFIGURE OUTPUT manual.inc CONTENT "${CMAKE_MATCH_1}")
target_include_directories(api_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME api_test COMMAND api_test --gtest_brief=1)

foreach(set IN LISTS toporeg_instruction_sets)
  if(NOT set STREQUAL "baseline")
    add_test(NAME ${set}_shares_no_symbols COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DSET=${set}
             "-DOBJECTS=$<TARGET_OBJECTS:toporeg_cpu_${set}>"
             -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
  endif()
endforeach()
