cmake_minimum_required(VERSION 3.20)
file(STRINGS include/gyre/common.h version REGEX "define GYRE_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(gyre VERSION ${version} LANGUAGES C
        DESCRIPTION "Consistent hashing, a cache proxy that resizes without misses, and a DHT")

option(BUILD_TESTING "Build the tests and examples" ON)
option(GYRE_BENCH "Build the benchmarks" OFF)
option(GYRE_FUZZ "Build the libFuzzer programs; needs clang" OFF)
option(GYRE_WERROR "Treat warnings as errors" OFF)
set(GYRE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
include_directories(include src)
# Fused multiply-add would round the profiles' point counts differently from the originals.
add_compile_options(-ffp-contract=off -fno-semantic-interposition -fstack-protector-strong
                    -Wall -Wextra $<$<BOOL:${GYRE_WERROR}>:-Werror>)
set(strict_warnings -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wcast-qual -Wwrite-strings -Wformat=2 -Wundef -Wvla)
if(GYRE_SANITIZE)
  add_compile_options(-fsanitize=${GYRE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${GYRE_SANITIZE})
endif()
if(GYRE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_link_options(-fsanitize=fuzzer-no-link)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
set(gyre_needs libmd zlib yaml-0.1)
set(gyre-dht_needs libmd libsodium)
pkg_check_modules(gyre_deps REQUIRED IMPORTED_TARGET ${gyre_needs})
pkg_check_modules(gyre-dht_deps REQUIRED IMPORTED_TARGET ${gyre-dht_needs})
pkg_check_modules(program_deps REQUIRED IMPORTED_TARGET libxxhash jansson libevent)
set(all_deps PkgConfig::gyre_deps PkgConfig::gyre-dht_deps PkgConfig::program_deps Threads::Threads m)

# Compiles folders of src/ once, for every product that holds them.
function(gyre_objects name)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/cli/main.c$")
  add_library(${name} OBJECT ${sources} src/base/error.h)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_compile_options(${name} PRIVATE ${strict_warnings})
  target_link_libraries(${name} PRIVATE ${all_deps})
endfunction()

gyre_objects(base_objects base)
gyre_objects(gyre_objects hash place cluster)
gyre_objects(gyre-dht_objects dht)
gyre_objects(program_objects wire net report dhtsim handoff import mapsync proxy cli)

foreach(library gyre gyre-dht)
  foreach(kind shared static)
    string(TOUPPER ${kind} keyword)
    set(target ${library}_${kind})
    add_library(${target} ${keyword} $<TARGET_OBJECTS:base_objects> $<TARGET_OBJECTS:${library}_objects>)
    target_link_libraries(${target} PRIVATE ${${library}_deps_LINK_LIBRARIES} m)
    target_include_directories(${target} INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${library} VERSION ${PROJECT_VERSION} SOVERSION 0)
  endforeach()
  target_link_options(${library}_shared PRIVATE LINKER:--as-needed)
endforeach()

# Everything but main(), for the program, the unit tests and the fuzzers.
add_library(internals STATIC $<TARGET_OBJECTS:base_objects> $<TARGET_OBJECTS:gyre_objects>
            $<TARGET_OBJECTS:gyre-dht_objects> $<TARGET_OBJECTS:program_objects>)
target_link_libraries(internals PUBLIC ${all_deps})

add_executable(gyre src/cli/main.c)
target_compile_options(gyre PRIVATE ${strict_warnings})
target_link_libraries(gyre PRIVATE internals)

include(cmake/Extras.cmake)
