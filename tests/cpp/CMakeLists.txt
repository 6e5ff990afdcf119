find_package(GTest REQUIRED)

# The library hides its runtime, so the part under test is compiled again.
add_executable(sparsecode_tests coders_test.cpp images_test.cpp learners_test.cpp runtime_test.cpp
                                convolutional_test.cpp regression_test.cpp structure_test.cpp
                                ${PROJECT_SOURCE_DIR}/cpp/src/runtime/cgroup.cpp)
target_include_directories(sparsecode_tests PRIVATE ${PROJECT_SOURCE_DIR}/cpp/src)
target_link_libraries(sparsecode_tests PRIVATE sparsecode::sparsecode Eigen3::Eigen GTest::gtest_main)

# A level that the CPU or the build lacks falls back to the one below.
foreach(level baseline ${SPARSECODE_LEVELS})
  add_test(NAME ${level} COMMAND sparsecode_tests --gtest_brief=1)
  set_tests_properties(${level} PROPERTIES ENVIRONMENT SPARSECODE_SIMD=${level})
endforeach()

# The check after linking must refuse a library whose higher level comes first.
if(UNIX AND NOT APPLE)
  foreach(level avx2 baseline)
    add_library(misordered_sparsecode_${level} OBJECT EXCLUDE_FROM_ALL misordered.cpp)
    target_compile_definitions(misordered_sparsecode_${level} PRIVATE LEVEL=${level})
    set_target_properties(misordered_sparsecode_${level} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    forbid_link_time_optimisation(misordered_sparsecode_${level})
  endforeach()
  add_library(misordered SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:misordered_sparsecode_avx2>
                                $<TARGET_OBJECTS:misordered_sparsecode_baseline>)
  check_levels_after_linking(misordered)
  add_test(NAME link_order COMMAND ${CMAKE_COMMAND} --build ${CMAKE_BINARY_DIR} --target misordered)
  set_tests_properties(link_order PROPERTIES PASS_REGULAR_EXPRESSION "uses[ \n]+_Z6sharedv")
endif()
