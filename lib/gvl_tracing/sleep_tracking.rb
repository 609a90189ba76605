# frozen_string_literal: true

# Programs written for the gvl-tracing gem require this file. Sleeps are always tracked.
