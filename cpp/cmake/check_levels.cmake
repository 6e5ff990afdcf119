# Fails if code of one instruction set uses a symbol that the linker took from a higher one.
#
# MAP is a link map that ends in a cross reference table. That lists each symbol with the file
# whose definition was kept, and below it, indented, the other files that name it.
cmake_minimum_required(VERSION 3.21)

function(level_of file result)
  if(file MATCHES "sparsecode_avx512\\.dir")
    set(${result} 2 PARENT_SCOPE)
  elseif(file MATCHES "sparsecode_avx2\\.dir")
    set(${result} 1 PARENT_SCOPE)
  else()
    set(${result} 0 PARENT_SCOPE)
  endif()
endfunction()

file(READ ${MAP} map)
if(map MATCHES "\\.ltrans[0-9]|\\.lto\\.")
  message(FATAL_ERROR "link-time optimisation has merged the instruction sets; turn it off")
endif()
string(FIND "${map}" "Cross Reference Table" start)
if(start EQUAL -1)
  message(WARNING "this linker writes no cross references, so the instruction sets are unchecked")
  return()
endif()
string(SUBSTRING "${map}" ${start} -1 table)
string(REGEX MATCHALL "[^\n]+" lines "${table}")

foreach(line IN LISTS lines)
  level_of("${line}" level)
  if(line MATCHES "^([^ ]+)")
    set(symbol ${CMAKE_MATCH_1})
    set(kept_level ${level})
  # Dispatch reaches each level through its table, kLevel, once it has asked the CPU.
  elseif(level LESS kept_level AND NOT symbol MATCHES "6kLevelE$")
    string(STRIP "${line}" file)
    message(FATAL_ERROR "${file} uses ${symbol}, which was taken from a higher instruction set")
  endif()
endforeach()
