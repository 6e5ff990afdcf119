# What the linker must and must not do. Those of macOS and Windows lack most of the options, and are
# left as they are.

# It would merge the instruction sets' inline code in any order. A parent project or a
# distribution may have asked for it, so the flag goes after theirs.
function(forbid_link_time_optimisation target)
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_compile_options(${target} PRIVATE -fno-lto)
  target_link_options(${target} PRIVATE -fno-lto)
endfunction()

# Hides the standard library's templates, or the loader would trade them with other libraries'
# copies, which were compiled with other flags.
function(export_only target patterns)
  if(UNIX AND NOT APPLE)
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.exports)
    file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${patterns}; local: *; };\n")
    target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  endif()
endfunction()

# See allocation.cpp. The mangled names are those of a 64-bit size_t.
function(name_failed_allocations target)
  if(UNIX AND NOT APPLE AND CMAKE_SIZEOF_VOID_P EQUAL 8)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../src/runtime/allocation.cpp)
    foreach(symbol malloc calloc realloc _Znwm _Znam __cxa_throw)
      target_link_options(${target} PRIVATE "LINKER:--wrap=${symbol}")
    endforeach()
    forbid_link_time_optimisation(${target})
  endif()
endfunction()

function(check_levels_after_linking target)
  if(UNIX AND NOT APPLE)
    set(map ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
    target_link_options(${target} PRIVATE "LINKER:-Map=${map},--cref,--no-demangle")
    add_custom_command(
      TARGET ${target} POST_BUILD
      COMMAND ${CMAKE_COMMAND} -DMAP=${map} -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_levels.cmake
      VERBATIM)
  endif()
endfunction()
