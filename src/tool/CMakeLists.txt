keysieve_library(tool
  SOURCES csv_input.cc filter_commands.cc growing_filter.cc input.cc reports.cc
  PUBLIC keysieve_filter
  PRIVATE "${CSV_LIBRARY}")
