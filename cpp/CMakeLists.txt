include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(cmake/linking.cmake)

# A source in the namespace SPARSECODE_LEVEL is compiled for each instruction set. The rest are
# compiled once, for the baseline.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} src/*.cpp)
list(FILTER sources EXCLUDE REGEX "runtime/allocation.cpp$") # See name_failed_allocations.
foreach(source IN LISTS sources)
  file(STRINGS ${source} in_level REGEX "^namespace sparsecode::SPARSECODE_LEVEL")
  if(in_level)
    list(APPEND level_sources ${source})
  endif()
  # A floor's sources share most of their templates, so compiling them as one halves the build.
  string(REGEX REPLACE "^src/([^/]+)/.*" "\\1" floor ${source})
  set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${floor})
endforeach()

# The system's headers define too many names to share a file with others.
set_property(SOURCE src/runtime/system.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

set(flags_avx2 -march=x86-64-v3)
set(flags_avx512 -march=x86-64-v4 -mprefer-vector-width=512)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU") # GCC 12 finds hundreds of these in its own intrinsics.
  list(APPEND flags_avx512 -Wno-maybe-uninitialized)
endif()

# The linker merges inline code of the same name, so each level gets an Eigen of its own too.
function(configure_core target level)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE include src)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen Threads::Threads ${CMAKE_DL_LIBS})
  if(OpenMP_CXX_FOUND)
    target_link_libraries(${target} PRIVATE OpenMP::OpenMP_CXX)
  else() # The hints for vectorising need no library.
    target_compile_options(${target} PRIVATE -fopenmp-simd)
  endif()
  target_compile_definitions(
    ${target} PRIVATE SPARSECODE_LEVEL=${level} Eigen=Eigen_sparsecode_${level}
                      EIGEN_DONT_PARALLELIZE EIGEN_NO_IO EIGEN_USE_AVX512_GEMM_KERNELS=0)
  target_compile_options(${target} PRIVATE ${flags_${level}} -ffp-contract=fast -fno-math-errno
                                           -fno-trapping-math -Wall -Wextra -Wno-psabi)
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # Eigen 3.4 takes it for an old GCC, and its remedy for that does not compile with AVX-512.
    target_compile_options(${target} PRIVATE -U__GXX_ABI_VERSION -D__GXX_ABI_VERSION=1004)
  endif()
  # In a unity build, GCC takes each source for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  set_target_properties(
    ${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                         VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD ${SPARSECODE_UNITY}
                         UNITY_BUILD_MODE GROUP)
  forbid_link_time_optimisation(${target})
endfunction()

add_library(sparsecode SHARED ${sources})
add_library(sparsecode::sparsecode ALIAS sparsecode)
configure_core(sparsecode baseline)
name_failed_allocations(sparsecode)
export_only(sparsecode "_ZN10sparsecode*; _ZNK10sparsecode*; _ZT?N10sparsecode*")
target_compile_features(sparsecode PUBLIC cxx_std_20)
target_include_directories(sparsecode PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_property(SOURCE src/dispatch/choice.cpp APPEND
             PROPERTY COMPILE_DEFINITIONS SPARSECODE_VERSION="${PROJECT_VERSION}")

# Higher levels are linked after lower ones: of the standard library's inline functions, the linker
# keeps the first copy, which must be one that every CPU can run. Objects added as sources would
# come before the target's own, so they are added as link inputs.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  foreach(level avx2 avx512)
    if(level IN_LIST SPARSECODE_LEVELS)
      add_library(sparsecode_${level} OBJECT ${level_sources})
      configure_core(sparsecode_${level} ${level})
      add_dependencies(sparsecode sparsecode_${level})
      target_link_libraries(sparsecode PRIVATE $<BUILD_INTERFACE:$<TARGET_OBJECTS:sparsecode_${level}>>)
      set_property(SOURCE src/dispatch/choice.cpp APPEND
                   PROPERTY COMPILE_DEFINITIONS SPARSECODE_HAS_${level})
    endif()
  endforeach()
  check_levels_after_linking(sparsecode)
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sparsecode)
install(TARGETS sparsecode EXPORT sparsecode)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT sparsecode NAMESPACE sparsecode:: FILE sparsecodeConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(sparsecodeConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sparsecodeConfigVersion.cmake DESTINATION ${package_dir})
