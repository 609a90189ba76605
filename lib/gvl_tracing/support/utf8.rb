# frozen_string_literal: true

module GvlTracing
  # Users' text in one encoding, so that any two pieces can be joined or compared.
  module UTF8
    # Ruby gives these to paths and arguments in the C locale, whatever their bytes are.
    UNLABELLED = [Encoding::BINARY, Encoding::US_ASCII].freeze

    class << self
      # A valid copy.
      def of(text)
        return relabel(text) if UNLABELLED.include?(text.encoding)

        text.encode(Encoding::UTF_8, invalid: :replace, undef: :replace)
      rescue Own[Encoding::ConverterNotFoundError]
        relabel(text)
      end

      # For a reader: a path inside `folder` is given from there.
      def relative(path, folder) = of(path).delete_prefix(File.join(of(folder), ""))

      private

      def relabel(text) = text.dup.force_encoding(Encoding::UTF_8).scrub
    end
  end
end
