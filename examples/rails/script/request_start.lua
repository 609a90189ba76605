-- Makes wrk stamp each request with X-Request-Start, as a proxy in front of Puma would.
local ffi = require("ffi")
ffi.cdef [[
  typedef struct { long seconds; int microseconds; int padding; } moment;
  int gettimeofday(moment *now, void *zone);
]]
local now = ffi.new("moment")

function request()
  ffi.C.gettimeofday(now, nil)
  wrk.headers["X-Request-Start"] = string.format("t=%d.%06d", tonumber(now.seconds), now.microseconds)
  return wrk.format()
end
