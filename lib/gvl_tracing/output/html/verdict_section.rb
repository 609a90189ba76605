# frozen_string_literal: true

require_relative "section"

module GvlTracing
  module HTML
    # The top of the page: the verdict, what to do, and the three figures of the overview.
    class VerdictSection < Section
      TONES = {fine: "good", stalls: "warning", unclear: "warning"}.freeze # Any other verdict is bad.
      PRIMER = "A Ruby process runs the code of one thread at a time: the one that holds the Global VM Lock, or GVL. " \
        "A thread lets go of it for I/O, such as a query, and must then wait to get it back. So one busy thread can slow all the others."
      # The part whose culprit a finding names. The GVL's findings have many kinds.
      PART_OF_FINDING = {lock: :lock, pool: :pool, no_free_thread: :queue, event_loop: :event_loop}.freeze

      # `origin` says which traces these are.
      def markup(origin)
        verdict = @view.report.verdict
        label, _, sentence = verdict.text.partition(": ")
        heading = tag(:h1, tag(:small, label, tag(:span, ": ", class: "unseen")), tag(:span, sentence, class: "sentence"))
        tag(:section, heading, tag(:p, origin, class: "origin"), tag(:div, findings, overview, class: "summary"),
          id: "verdict", class: TONES.fetch(verdict.kind, "bad"))
      end

      private

      def findings
        section = @view.report.findings
        items = section.rows.map { |finding| tag(:li, tag(:p, message(finding)), tag(:p, with_code(finding.advice), class: "advice")) }
        notes = @view.report.notes.map { |text| note(with_code(text)) }
        content = items.empty? ? note("This trace gives no ground for advice.") : tag(:ol, items)
        tag(:div, tag(:h2, section.title), content, notes, class: "findings")
      end

      def message(finding)
        finding.parts.map do |part|
          next part if part.is_a?(String)
          next tag(:b, span_link(part.text)) if part.type == :name

          link((address_of(finding, part.text) if part.type == :location), code(part.text))
        end
      end

      # A lock's name is a :location too.
      def address_of(finding, location)
        span = finding.parts.filter_map { |part| part.text if part.is_a?(Naming::Name) && part.type == :name }.last
        lock = @view.contentions.find { |view| view.contention.name == location }
        lock ? @addresses.contention(lock) : @addresses.culprit(part: PART_OF_FINDING.fetch(finding.kind, :gvl), span:, location:)
      end

      # Advice marks code with backticks. It holds no text of the traced program.
      def with_code(text) = text.split("`").each_with_index.map { |piece, index| index.odd? ? code(piece) : piece }

      def overview
        facts = @view.report.overview
        busy = [facts.busy, bar({running: facts.held}, facts.traced)]
        pairs = {"Traced" => facts.scope, "GVL busy" => busy, "Waiting" => facts.waiting}.map do |label, value|
          tag(:div, tag(:dt, label), tag(:dd, value))
        end
        tag(:aside, tag(:dl, pairs), tag(:h2, "What is the GVL?"), tag(:p, PRIMER))
      end
    end
  end
end
