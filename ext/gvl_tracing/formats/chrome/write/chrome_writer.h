// Writes events as a Chrome trace: the format of docs/trace-format.md.
#pragma once

#include "model/writer.h"

extern const struct trace_format chrome_format;
