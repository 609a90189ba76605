# frozen_string_literal: true

require "digest"
require "json"
require_relative "../report/page_view"
require_relative "html/addresses"
require_relative "html/blame_section"
require_relative "html/flame_section"
require_relative "html/lanes"
require_relative "html/native_section"
require_relative "html/prediction_section"
require_relative "html/slowest_section"
require_relative "html/spans_section"
require_relative "html/stalls_section"
require_relative "html/threads_section"
require_relative "html/verdict_section"

module GvlTracing
  # A report as one HTML file, which fetches nothing. Its text and tables are written here; the script adds sorting,
  # filtering, the timelines and the flame graph.
  class ReportPage
    include HTML::Elements

    ROWS = 25
    MOST_BYTES = 1_900_000
    NAMES_SHOWN = 3

    ASSETS = File.join(__dir__.to_s, "html/assets")
    STYLE = %w[page tables charts].map { |name| File.read("#{ASSETS}/#{name}.css", encoding: "UTF-8") }.join.freeze
    SCRIPT = %w[page tables timeline flame].map { |name| File.read("#{ASSETS}/#{name}.js", encoding: "UTF-8") }.join.freeze
    POLICY = "default-src 'none'; style-src 'sha256-#{Digest::SHA256.base64digest(STYLE)}'; " \
      "script-src 'sha256-#{Digest::SHA256.base64digest(SCRIPT)}'; img-src data:; base-uri 'none'; form-action 'none'; " \
      "require-trusted-types-for 'script'".freeze

    # Without `top`, the tables are shortened until the page is within MOST_BYTES.
    def self.render(data, code:, traces:, filters: "", top: nil)
      rows = top || ROWS
      until (html = new(PageView.new(data, rows:), code, traces, filters).to_s).bytesize <= MOST_BYTES || top || rows == 1
        rows /= 2
      end
      html
    end

    def initialize(view, code, traces, filters)
      @view, @code, @traces, @filters = view, code, traces, filters
      @addresses = HTML::Addresses.new(view)
    end

    def to_s = "<!doctype html>\n#{tag(:html, head, body, lang: "en").html}\n"

    private

    def head
      tag(:head, tag(:meta, charset: "utf-8"), tag(:meta, http_equiv: "Content-Security-Policy", content: POLICY),
        tag(:meta, name: "viewport", content: "width=device-width, initial-scale=1"), tag(:link, rel: "icon", href: "data:,"),
        tag(:title, "#{@view.report.verdict.text} #{trace_names}"), tag(:style, HTML::Markup.new(STYLE)))
    end

    def body
      lanes, flame = HTML::Lanes.new(@addresses), HTML::FlameSection.new(@view, @addresses, @code)
      sections = {
        ["verdict", "Verdict"] => HTML::VerdictSection.new(@view, @addresses, @code).markup(origin),
        ["blame", "Culprits"] => HTML::BlameSection.new(@view, @addresses, @code).markup,
        ["native", "Inside C calls"] => HTML::NativeSection.new(@view, @addresses, @code).markup,
        ["spans", "Spans"] => HTML::SpansSection.new(@view, @addresses, @code).markup,
        ["threads", "Timeline"] => HTML::ThreadsSection.new(@view, @addresses, @code).markup(lanes),
        ["slowest", "Slowest"] => HTML::SlowestSection.new(@view, @addresses, @code).markup(lanes),
        ["stalls", "Stalls"] => HTML::StallsSection.new(@view, @addresses, @code).markup,
        ["flame", "Flame graph"] => flame.markup,
        ["prediction", "Prediction"] => HTML::PredictionSection.new(@view, @addresses, @code).markup
      }.compact
      tag(:body, navigation(sections.keys), tag(:main, sections.values), footer,
        tag(:script, json(timeline: lanes.to_h, flame: flame.to_h), type: "application/json", id: "data"),
        tag(:script, HTML::Markup.new(SCRIPT)))
    end

    def navigation(entries)
      tag(:header, tag(:div, tag(:b, "gvl-timeline"), tag(:nav, entries.map { |id, label| link(id, label) })), class: "top")
    end

    def trace_names
      more = " and #{Units.count(@traces.size - NAMES_SHOWN)} more" if @traces.size > NAMES_SHOWN
      "#{@traces.first(NAMES_SHOWN).map { |path| (path == "-") ? "standard input" : UTF8.of(File.basename(path)) }.join(", ")}#{more}"
    end

    def origin
      metadata = @view.data.processes.map(&:metadata)
      began = metadata.map { _1[:origin_unix_ns] }.grep(Integer).min&.then { Time.at(0, _1, :nsec).utc.strftime("%F %T UTC") }
      hosts = metadata.map { _1[:host] }.grep(String).uniq
      host = (hosts.size > 1) ? "#{Units.count(hosts.size)} hosts" : hosts.first
      [trace_names, host, began, ("only #{@filters}" unless @filters.empty?)].compact.join(" · ")
    end

    def footer
      left_out = @view.left_out
      kept = tag(:p, "This page lists only the worst #{left_out.join("; ")}. Its totals count all of them.", id: "left-out") if left_out.any?
      tag(:footer, kept, tag(:p, "Made by gvl-timeline #{VERSION}. For every event of the trace, run ", code("gvl-tracing view"), " on it."))
    end

    # "<" is the only character that can end a script element, or change how it is parsed.
    def json(value) = HTML::Markup.new(JSON.generate(value).gsub("<", "\\u003c"))
  end
end
