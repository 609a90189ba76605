# frozen_string_literal: true

require "gvl_tracing/rack"
require_relative "work"

RubyVM::YJIT.enable
use GvlTracing::Rack::Middleware, name: ->(env) { env["PATH_INFO"].delete_prefix("/") }
run lambda { |env|
  Work.perform(env["QUERY_STRING"])
  [200, {"content-length" => "0"}, []]
}
