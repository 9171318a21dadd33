keysieve_library(protocol
  SOURCES http_parser.cc http_reply.cc key_list.cc path_pattern.cc resp_parser.cc
  PUBLIC keysieve_base
  PRIVATE Boost::json Boost::url)
