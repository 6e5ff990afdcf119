cmake_minimum_required(VERSION 3.21)
project(sparsecode_benchmarks LANGUAGES CXX)

# This also builds on its own, against an installed sparsecode.
if(NOT TARGET sparsecode::sparsecode)
  find_package(sparsecode REQUIRED)
endif()
find_package(benchmark REQUIRED)

add_executable(sparsecode_benchmarks microbenchmarks.cpp)
target_link_libraries(sparsecode_benchmarks PRIVATE sparsecode::sparsecode benchmark::benchmark_main)
