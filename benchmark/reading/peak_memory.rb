# frozen_string_literal: true

at_exit { warn File.read("/proc/self/status")[/^VmHWM.*/] }
