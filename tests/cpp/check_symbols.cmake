# Fails if OBJECTS, the kernels of the instruction set SET, define a function that other objects
# may define too. The linker could then give this copy to a processor that cannot run it.
execute_process(COMMAND ${NM} --defined-only ${OBJECTS} OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
if(NOT symbols MATCHES "${SET}15kInstructionSet" OR NOT symbols MATCHES "${SET}12kFloatClouds")
  message(FATAL_ERROR "${OBJECTS} do not hold the kernels of ${SET}")
endif()
string(REGEX MATCHALL " [TW] [^\n]+" shared "${symbols}")
list(FILTER shared EXCLUDE REGEX "${SET}")
if(shared)
  message(FATAL_ERROR "Shared with other instruction sets: ${shared}")
endif()
