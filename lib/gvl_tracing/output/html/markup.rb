# frozen_string_literal: true

require_relative "../../support/terminal"

module GvlTracing
  module HTML
    # HTML that is safe to put in a page. A String is always text, and is escaped on its way in.
    class Markup
      LONGEST_TEXT = 1000 # Characters.
      VOID_ELEMENTS = %i[meta link input].freeze

      class << self
        # Children may be nested in Arrays, and nil ones are left out. So are attributes that are nil or false.
        def element(name, children, attributes)
          pairs = attributes.filter_map { |key, value| " #{key.name.tr("_", "-")}=#{readable(value.to_s).encode(xml: :attr)}" if value }
          opening = "<#{name}#{pairs.join}>"
          return new(opening) if VOID_ELEMENTS.include?(name)

          inner = children.flatten.compact.map { |child| child.is_a?(Markup) ? child.html : readable(child).encode(xml: :text) }
          new("#{opening}#{inner.join}</#{name}>")
        end

        # Spells out control characters, and those that would reorder the text around them.
        def readable(text) = Terminal.printable((text.size > LONGEST_TEXT) ? "#{text[0, LONGEST_TEXT]}…" : text)
      end

      attr_reader :html

      def initialize(html)
        @html = html
      end
    end
  end
end
