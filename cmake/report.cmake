# Turns the report's page into C strings. The build runs this file again as a script to do that.
set(page ${CMAKE_CURRENT_LIST_DIR}/../src/commands/report/page)
set(report_html ${page}/page.html)
set(report_css ${page}/page.css)
set(report_js ${page}/data.js ${page}/elements.js ${page}/tables.js ${page}/charts.js
              ${page}/heat_map.js ${page}/path.js ${page}/efficiency.js ${page}/flame.js
              ${page}/timeline.js ${page}/sections.js)

if(NOT CMAKE_SCRIPT_MODE_FILE)
  set(embedded ${PROJECT_BINARY_DIR}/report_page.c)
  add_custom_command(OUTPUT ${embedded}
                     COMMAND ${CMAKE_COMMAND} -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_LIST_FILE}
                     DEPENDS ${report_html} ${report_css} ${report_js} ${CMAKE_CURRENT_LIST_FILE}
                     COMMENT "Embedding the report's page" VERBATIM)
  target_sources(core PRIVATE ${embedded})
  return()
endif()

set(code "#include \"commands/report/document.h\"\n")
foreach(name report_html report_css report_js)
  string(APPEND code "const unsigned char ${name}[] = {\n")
  foreach(path ${${name}})
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND code "${bytes}\n")
  endforeach()
  string(APPEND code "0};\n")
endforeach()
file(WRITE ${OUTPUT} "${code}")
