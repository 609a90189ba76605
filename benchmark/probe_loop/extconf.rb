# frozen_string_literal: true

require "mkmf"

source = File.expand_path("../../ext/gvl_tracing", __dir__)
$INCFLAGS << " -I#{source.quote}"
$VPATH << "#{source}/probes"
$srcs = %w[probe_loop.c patch_point.c]

create_makefile("probe_loop")
