# The trainer's own op, kept out of the library that users link.
add_library(toporeg_train MODULE norm_pool.cpp)
target_compile_definitions(toporeg_train PRIVATE AT_PER_OPERATOR_HEADERS)
target_compile_options(toporeg_train PRIVATE -fopenmp ${toporeg_math_flags})
target_link_options(toporeg_train PRIVATE -fopenmp)
target_link_libraries(toporeg_train PRIVATE toporeg::torch)
install(TARGETS toporeg_train LIBRARY DESTINATION lib)
