# frozen_string_literal: true

require_relative "binutils"

module GvlTracing
  # With DWARF 5, addr2line 2.40 gives the right line but the wrong file for code at the start of a sequence: it names the
  # compilation unit, and not the header. That is Debian 12's release. readelf has the right file, without its folder.
  module LineTableCheck
    FAULTY_RELEASES = /\b2\.(39|40)\b/
    RUN = /^(\S+) +(\d+|-) +0x(\h+).*\n(?:\1 +\d.*\n)*/ # Consecutive rows of one file. A "-" ends a sequence.

    class << self
      # Takes and returns what Binutils.places does.
      def corrected(file, places)
        return places unless places.each_value.any? { |list| list.first&.file } && faulty?(file)

        names = file_names(file, places.keys.sort)
        paths = places.values.flatten.filter_map(&:file).uniq.group_by { |path| File.basename(path) }
        places.to_h { |address, list| [address, correct(list, names.fetch(address, []), paths)] }
      end

      private

      def faulty?(file) = (@version ||= Binutils.run(file, "addr2line", "--version")).lines.fetch(0, "").match?(FAULTY_RELEASES)

      # For each address, the files of the rows that cover it.
      def file_names(file, addresses)
        runs = Binutils.run(file, "readelf", "--wide", "--debug-dump=decodedline,no-follow-links").scan(RUN) #: Array[Array[String]]
        names = {} #: Hash[Integer, Array[String]]
        runs.each_cons(2) do |pair|
          name, line, start, _, _, ending = pair.flatten
          first = addresses.bsearch_index { |address| address >= start.to_s.hex } unless line == "-"
          covered = first ? addresses.drop(first).take_while { |address| address < ending.to_s.hex } : []
          covered.each { |address| (names[address] ||= []) << File.basename(name.to_s) }
        end
        names
      end

      def correct(places, names, paths)
        innermost, name = places.first, names.first
        return places if !innermost || !name || innermost.file.nil? || names.include?(File.basename(innermost.file.to_s))

        known = paths.fetch(name, [])
        [innermost.with(file: known.one? ? known.fetch(0) : name), *places.drop(1)]
      end
    end
  end
end
