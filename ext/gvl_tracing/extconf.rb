# frozen_string_literal: true

# Options: --with-jansson-dir=PREFIX, --with-zlib-dir=PREFIX, and --enable-werror for development builds.
# The variable CC picks another compiler than the one that built Ruby.

unless RUBY_ENGINE == "ruby" && Gem::Version.new(RUBY_VERSION) >= Gem::Version.new("3.2")
  abort "gvl-timeline needs CRuby 3.2 or later, not #{RUBY_ENGINE} #{RUBY_VERSION}: get one with " \
    "`apt install ruby-full` (Debian 13 or later), `dnf install ruby-devel` (Fedora), " \
    "`apk add ruby-dev` (Alpine) or `brew install ruby` (macOS)."
end

# The hooks rely on how each series schedules threads and collects garbage, such as on one collector for all Ractors.
if Gem::Version.new(RUBY_VERSION) >= Gem::Version.new("4.1")
  abort "gvl-timeline supports CRuby 3.2 to 4.0, and could crash Ruby #{RUBY_VERSION}: " \
    "use a release of the gem that supports this Ruby, or Ruby 4.0."
end

if RUBY_PLATFORM.match?(/mswin|mingw|cygwin/) || [nil].pack("p").size < 8
  abort "gvl-timeline does not run on #{RUBY_PLATFORM}: use a 64-bit Ruby on Debian, Fedora, Alpine, " \
    "another Linux (on Windows, inside WSL) or macOS."
end

require "mkmf"
require "shellwords"

# Links a system library, looking in --with-NAME-dir if given, else where pkg-config says, and in the default paths.
def link_library(name, library:, function:, header:, debian:, fedora:, alpine:)
  known_dirs = $LIBPATH.dup
  flags = dir_config(name).any? ? [] : Array(pkg_config(name))
  unless have_header(header) && have_library(library, function, header)
    abort "\ngvl-timeline needs #{name} and its headers: run `apt install #{debian}` (Debian, Ubuntu), " \
      "`dnf install #{fedora}` (Fedora), `apk add #{alpine}` (Alpine) or `brew install #{name} pkgconf` (macOS), " \
      "or pass `--with-#{name}-dir=PREFIX`.\n\n"
  end

  # The loader must find the library wherever the linker did.
  dirs = ($LIBPATH - known_dirs) + flags.join(" ").shellsplit.grep(/\A-L/) { |flag| flag.delete_prefix("-L") }
  dirs.each { |dir| $LDFLAGS << " -Wl,-rpath,#{dir.shellescape}" }
end

# The hot path crosses files, so only link-time optimisation can inline it. A compiler may accept the flag
# while its linker lacks the plug-in, hence a real link.
def optimise_across_files
  flag = %w[-flto=auto -flto].find do |candidate|
    checking_for("a working #{candidate}") { try_link("int main(void) { return 0; }", candidate) }
  end
  [$CFLAGS, $LDFLAGS].each { |flags| flags << " -O2 #{flag}" }
end

if ENV["CC"]
  [RbConfig::CONFIG, RbConfig::MAKEFILE_CONFIG].each { |config| config["CC"] = ENV["CC"] }
end

$CPPFLAGS += " -D_GNU_SOURCE"
$CFLAGS += " -std=gnu11 -pthread -fvisibility=hidden"
$LDFLAGS += " -pthread"

unless have_devel?
  abort "\ngvl-timeline needs a C compiler that can build against this Ruby: run `apt install build-essential` (Debian, Ubuntu), " \
    "`dnf install gcc make` (Fedora), `apk add build-base` (Alpine) or `xcode-select --install` (macOS).\n\n"
end

link_library "jansson", library: "jansson", function: "json_dumpb", header: "jansson.h",
  debian: "libjansson-dev", fedora: "jansson-devel", alpine: "jansson-dev"
link_library "zlib", library: "z", function: "deflate", header: "zlib.h",
  debian: "zlib1g-dev", fedora: "zlib-devel", alpine: "zlib-dev"

have_func "rb_internal_thread_specific_get", "ruby/thread.h"
have_func "rb_postponed_job_preregister", "ruby/debug.h"
have_func "pthread_setname_np", "pthread.h"
have_func("timer_create", "time.h") || have_library("rt")
have_func("dlopen", "dlfcn.h") || have_library("dl")
have_func("iconv_open", "iconv.h") || have_library("iconv", "iconv_open", "iconv.h")

optimise_across_files

# Warnings come after the checks, whose little programs would not pass them. Ruby's headers would not either.
$warnflags = ""
$INCFLAGS = $INCFLAGS.gsub(/-I(?=\$\((?:arch_)?hdrdir\))/, "-isystem ")
$CFLAGS << " " << File.read(File.join(__dir__, "warnings.txt")).split.join(" ")
$CFLAGS << " -Werror" if enable_config("werror", false)

# Objects all land in one folder, so the sources' base names must be unique.
$srcs = Dir.glob("**/*.c", base: __dir__)
$VPATH.concat(Dir.glob("**/*/", base: __dir__).map { |folder| "$(srcdir)/#{folder.chomp("/")}" })
headers = Dir.glob("**/*.h", base: __dir__).map { |header| "$(srcdir)/#{header}" }

create_makefile "gvl_tracing/native"
File.write "Makefile", "\n$(OBJS): Makefile #{headers.join(" ")}\n", mode: "a"
