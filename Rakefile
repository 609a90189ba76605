# frozen_string_literal: true

# The tasks are in rakelib/, one job a file. `bin/rake -T` lists them.
task default: :test
