# Runs at install time. Gathers the licences of other projects' code that a package holds, as Debian
# and Ubuntu record them.

# ceras_copy_notices(FOLDER FILE...), where each FILE is a library or a header of such a project.
function(ceras_copy_notices folder)
  set(folder $ENV{DESTDIR}${folder})
  file(MAKE_DIRECTORY ${folder})
  set(packages "")
  foreach(file IN LISTS ARGN)
    execute_process(COMMAND dpkg-query --search */${file} OUTPUT_VARIABLE owner ERROR_QUIET)
    string(REGEX MATCH "^[^:]+" owner "${owner}")
    set(notice /usr/share/doc/${owner}/copyright)
    if(NOT EXISTS ${notice})
      message(WARNING "The licence of ${file} was not found; add it before you pass this package on")
      continue()
    endif()
    file(COPY_FILE ${notice} ${folder}/${owner})
    execute_process(COMMAND dpkg-query --show "--showformat=\${source:Package} \${source:Version}"
                            ${owner} OUTPUT_VARIABLE source)
    list(APPEND packages "${owner}, from the source package ${source}")
    # A notice only points to the text of a common licence.
    file(READ ${notice} text)
    string(REGEX MATCHALL "/usr/share/common-licenses/[-.A-Za-z0-9]*[A-Za-z0-9]" texts "${text}")
    foreach(common IN LISTS texts)
      cmake_path(GET common FILENAME name)
      if(EXISTS ${common})
        file(COPY_FILE ${common} ${folder}/${name}.txt)
      endif()
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES packages)
  list(JOIN packages "\n" packages)
  file(WRITE ${folder}/README.txt
    "This package holds unchanged code of the Debian or Ubuntu packages below. Each has its notice\n"
    "here, and the licences that those point to are the .txt files. Libraries under the LGPL are\n"
    "shared ones, which you may replace. `apt-get source NAME=VERSION` gets a source package.\n\n"
    "${packages}\n")
endfunction()

# What is compiled or linked into the programs themselves.
set(CERAS_BUILT_IN CLI/CLI.hpp Eigen/Core H5public.h fmt/core.h protozero/pbf_reader.hpp
                   flatbuffers/verifier.h nlohmann/json.hpp stb/stb_image.h)
