cmake_minimum_required(VERSION 3.21)
project(learn_and_code LANGUAGES CXX)

find_package(sparsecode REQUIRED)

add_executable(learn_and_code main.cpp)
target_link_libraries(learn_and_code PRIVATE sparsecode::sparsecode)
