# frozen_string_literal: true

require "fileutils"
require "json"
require "minitest/autorun"
require "open3"
require "tmpdir"

# Installs the gem as users do, into an empty gem home outside the checkout, and uses it from there.
class InstallTest < Minitest::Test
  ROOT = File.expand_path("../..", __dir__)
  SPEC = Gem::Specification.load("#{ROOT}/gvl-timeline.gemspec")
  EXTCONF = "#{ROOT}/ext/gvl_tracing/extconf.rb"

  # Prints the extension and the jansson that it has loaded.
  PROGRAM = <<~RUBY
    require "gvl-tracing"

    def churn(depth) = depth.zero? ? Object.new : 2.times { churn(depth - 1) }

    GvlTracing.start("trace.json", os_threads_view_enabled: false) do
      Thread.new { loop { sleep 0.01 } }
      sleep 0.02
      Array.new(3) { Thread.new { churn(15) } }.each(&:join)
    end
    puts $LOADED_FEATURES.grep(%r{gvl_tracing/.*native\\.so})
    puts File.read("/proc/self/maps")[%r{/.*libjansson.*}]
  RUBY

  def setup
    @dir = File.realpath(Dir.mktmpdir("gvl-install"))
    @env = {"GEM_HOME" => "#{@dir}/gems", "MAKEFLAGS" => "-j2", "RUBYOPT" => nil, "RUBYLIB" => nil}
    File.write("#{@dir}/program.rb", PROGRAM)
  end

  def teardown = FileUtils.remove_entry(@dir)

  def test_a_built_gem_works_with_the_system_jansson
    run! "gem", "install", "--local", "--no-document", built_gem
    jansson = assert_traces("ruby", "program.rb")
    refute_includes jansson, RbConfig::CONFIG["prefix"] unless RbConfig::CONFIG["prefix"] == "/usr"

    run! "#{@dir}/gems/bin/gvl-tracing", "run", "-o", "command.json", "--", "ruby", "-e", "sleep 0.01"
    assert_includes slice_names("command.json"), "sleeping"

    page = run!("#{@dir}/gems/bin/gvl-tracing", "report", "trace.json", "--html", "-o", "-").b
    Dir["#{ROOT}/lib/gvl_tracing/output/html/assets/*"].each { |asset| assert page.include?(File.binread(asset)), asset }
  end

  def test_the_readme_works_as_it_is_written_with_a_git_url
    readme = File.read("#{ROOT}/README.md", encoding: "UTF-8")
    File.write("#{@dir}/Gemfile", readme[/^gem .*/].sub("/path/to/gvl-timeline", "file://#{git_repository}"))
    File.write("#{@dir}/slow.rb", readme[/^# slow\.rb\n.*?(?=^```)/m])
    run! "bundle", "install"

    _, report, _ = readme.scan(/^\$ (.*)/).map { |(command)| run!(*command.split) }
    assert_match(/c_call +slow\.rb:9 +Array#sort +ranking/, report.b)
    assert_includes File.read("#{@dir}/whole.json"), %("name":"ranking")
    assert_traces "bundle", "exec", "ruby", "program.rb"
    assert_equal SPEC.version.to_s, run!("bundle", "exec", "ruby", "-e", "Bundler.require; print GvlTracing::VERSION")
  end

  def test_a_jansson_given_by_option_is_the_one_loaded
    run! "gem", "install", "--local", "--no-document", built_gem, "--", "--with-jansson-dir=#{private_jansson}"
    assert_includes assert_traces("ruby", "program.rb"), private_jansson
  end

  def test_a_jansson_found_by_pkg_config_is_the_one_loaded
    @env["PKG_CONFIG_PATH"] = "#{private_jansson}/lib/pkgconfig"
    run! "gem", "install", "--local", "--no-document", built_gem
    assert_includes assert_traces("ruby", "program.rb"), private_jansson
  end

  def test_a_missing_jansson_is_named_with_the_cure
    output = failure_of("gem", "install", "--local", built_gem, "--", "--with-cppflags=-I#{hide("jansson.h")}")
    assert_match(/needs jansson.*apt install libjansson-dev.*dnf install jansson-devel.*apk add jansson-dev.*brew install jansson/, output)
  end

  def test_a_missing_zlib_is_named_with_the_cure
    output = failure_of("ruby", EXTCONF, "--with-cppflags=-I#{hide("zlib.h")}")
    assert_match(/needs zlib.*apt install zlib1g-dev.*dnf install zlib-devel.*apk add zlib-dev.*brew install zlib/, output)
  end

  def test_an_unsupported_ruby_or_system_is_refused
    {
      "RUBY_VERSION = '3.1.2'" => "needs CRuby 3.2 or later, not ruby 3.1.2",
      "RUBY_ENGINE = 'truffleruby'" => "needs CRuby 3.2 or later, not truffleruby",
      "RUBY_PLATFORM = 'x64-mingw-ucrt'" => "does not run on x64-mingw-ucrt"
    }.each do |pretence, reason|
      output = failure_of("ruby", "-W0", "-e", "#{pretence}; load ARGV[0]", EXTCONF)
      assert_match(/\A.*#{reason}.*Debian.*Fedora.*Alpine.*macOS.*\n\z/, output)
    end
  end

  private

  def built_gem
    run! "gem", "build", "-C", ROOT, "gvl-timeline.gemspec", "--output", "#{@dir}/built.gem"
    "#{@dir}/built.gem"
  end

  # The working tree's files, committed or not, less the ignored ones.
  def git_repository
    repository = "#{@dir}/repository"
    run! "git", "init", "--quiet", repository
    git = ["git", "--git-dir=#{repository}/.git", "--work-tree=#{ROOT}", "-c", "user.name=test", "-c", "user.email="]
    run!(*git, "add", "--all")
    run!(*git, "commit", "--quiet", "--no-gpg-sign", "--message=Snapshot")
    repository
  end

  # A jansson that neither the compiler nor the loader finds by itself.
  def private_jansson
    @private_jansson ||= run!("#{ROOT}/bin/from-conda", "jansson", "jansson", "zlib").lines.last.chomp
  end

  # A folder that, first on the include path, makes a header as unusable as if it were absent.
  def hide(header)
    FileUtils.mkdir("#{@dir}/include")
    File.write("#{@dir}/include/#{header}", "#error not installed\n")
    "#{@dir}/include"
  end

  # Returns the path of the jansson that the program loaded.
  def assert_traces(*command)
    extension, jansson = run!(*command).lines(chomp: true)
    assert_includes extension, "#{@dir}/gems/"
    assert_empty %w[started running sleeping wants_gvl died] - slice_names("trace.json")
    jansson
  end

  def slice_names(trace)
    JSON.load_file("#{@dir}/#{trace}").filter_map { |row| row["name"] if row["ph"] == "B" }.uniq
  end

  def run!(*command)
    output, status = Open3.capture2e(@env, *command, chdir: @dir)
    assert status.success?, "#{command.join(" ")} failed:\n#{output}"
    output
  end

  def failure_of(*command)
    output, status = Open3.capture2e(@env, *command, chdir: @dir)
    refute status.success?, "#{command.join(" ")} succeeded:\n#{output}"
    output
  end
end
