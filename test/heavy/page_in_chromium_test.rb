# frozen_string_literal: true

require_relative "../test_helper"
require_relative "../support/browser"
require_relative "../support/native_code"
require_relative "../support/scripted_server"
require_relative "../support/scripted_shop"

# The page of `report --html`, opened from disk in a real Chromium with no network. Browser fails any test in which the
# page logs an error or makes a request.
class PageInChromiumTest < GvlTest
  include NativeCode
  include ScriptedShop

  HOSTILE = %(</script></style><img src=x onerror=alert(1)>"'><!--<script>&amp;`\e[2J\u202E)
  PHONE = {viewport: {width: 360, height: 740}}.freeze

  def test_the_figures_and_words_of_a_real_trace_are_those_of_the_json
    trace = traced(<<~RUBY).path("out.json")
      words, lock = Array.new(300_000) { rand.to_s }, Mutex.new
      hog = Thread.new { 3.times { GvlTracing.span("hog") { words.sort && sleep(0.001) } } }
      Array.new(3) { Thread.new { GvlTracing.span("cheap") { lock.synchronize { sleep 0.002 } } while hog.alive? } }.each(&:join)
    RUBY

    [[], %w[--span cheap]].each do |filter|
      report = gvl_tracing("report", trace, "--json", *filter).json
      open_page(trace, *filter)

      assert_equal report[:findings].flat_map { [_1[:message], _1[:advice].delete("`")] }, Browser.texts(".findings li p")
      assert_equal report[:blame].reject { _1[:kind] == "descheduled" }.first(25).map { _1[:caused_ms] }, figures("gvl", "Caused").flatten
      assert_equal report[:spans].map { _1.values_at(:p50_ms, :p99_ms, :total_ms, :waited_ms, :caused_ms) },
        figures("spans", "p50", "p99", "Total", "Waited", "Caused")
      assert_equal report[:threads].map { _1.values_at(:waited_ms, :caused_ms) }, figures("threads", "Waited", "Caused")
      assert_equal report[:locks].first[:holders].map { _1[:caused_ms] }, figures("wait-1", "Time").flatten
      assert_equal gvl_tracing("explain", trace, "--json", "--slowest", "25", *filter).json[:instances].map { _1[:total_ms] },
        figures("slowest", "Took").flatten
      assert_in_delta report[:waited_ms] - report[:unattributed_ms], Browser.evaluate("buildTree(false).caused") / 1e6, 1e-6
      assert_equal gvl_tracing("report", trace, *filter).out.lines(chomp: true).first, Browser.texts("h1").first
    end
  end

  def test_clicks_lead_from_a_victim_to_each_culprit_and_on_to_its_stack_and_source
    FileUtils.mkdir(File.join(scratch, "jobs"))
    File.write(File.join(scratch, "jobs/crunch.rb"), "#{"\n" * 11}rows.sort\n")
    open_page(shop, "--source")
    Browser.click("#slowest .opener:has-text('Cheap#index')")

    assert_equal ["100 ms42%", "50.0 ms21%", "40.0 ms17%", "30.0 ms12%", "20.0 ms8%"], Browser.texts(".open .part").first(5).map { _1[/.*?%/] }
    {"held the Mutex" => "reports.rb:8", "had a connection" => "reports.rb:2", "kept the threads busy" => "Other#index",
     "held the GVL" => "jobs/crunch.rb:12"}.each do |cause, culprit|
      Browser.click("#slowest .open .cause a:has-text('#{cause}')")

      assert_includes Browser.texts(".chosen > tr").first, culprit
      assert_in_view ".chosen"
    end
    assert_equal ["Object#crunch jobs/crunch.rb:12", "<main> main.rb:3"], Browser.texts(".chosen .stack li")
    assert_equal ["rows.sort"], Browser.texts(".chosen mark")

    Browser.click(".chosen a:has-text('Cheap#index')")
    assert_match(/\Aslow-/, chosen)
    Browser.run("await page.goBack()")
    assert_equal "culprit-1", chosen
  end

  def test_native_frames_continue_the_stacks_and_the_flame_graph
    trace = recorded("Digester.fold(#{LONG})").path("out.json")
    report = gvl_tracing("report", trace, "--json").json
    open_page(trace, "--native")

    %w[gvl native].each do |section|
      Browser.click("##{section} .opener:has-text('Digester.fold')")
      assert_match(/fold \S+digester.c:#{line_of("folds")}\|only_fold \S+\|Digester.fold/, Browser.texts("##{section} .open .stack li").join("|"))
    end
    assert_equal [%w[fold digester.so]], JSON.parse(Browser.evaluate("document.getElementById('data').textContent")).dig("flame", "boxes")
      .map { _1.first(2) }.select { _1.first == "fold" }
    assert_in_delta report[:waited_ms] - report[:unattributed_ms], Browser.evaluate("buildTree(false).caused") / 1e6, 1e-6
  end

  def test_a_finding_leads_to_its_culprit_by_keyboard
    open_page(scripted { hold(300, kind: "c_call") })
    Browser.press("Tab") until Browser.evaluate("document.activeElement.matches('.findings a, .opener')")
    Browser.press("Enter")

    assert_equal ["culprit-1", 2], [chosen, Browser.texts(".stack li").size]
    Browser.press("Enter")
    assert_empty Browser.texts(".stack li")
  end

  def test_tables_sort_and_filter_and_the_address_brings_the_view_back
    open_page(scripted { {"b-9" => 900, "a-2" => 2000, "b-10" => 50, "c" => 70}.each { |name, time| span(name) { hold(time) } } })
    names = -> { Browser.texts("#spans .opener") }

    Browser.click("#spans th button:text-is('Span')")
    assert_equal %w[a-2 b-9 b-10 c], names.call
    2.times { Browser.click("#spans th button:text-is('Total')") }
    assert_equal %w[b-10 c b-9 a-2], names.call
    Browser.run("await page.fill('#spans input', 'B-')")
    Browser.click("#spans .opener")
    Browser.open(address_with("span-"))

    assert_equal [%w[b-10 b-9], ["b-10"]], [names.call, Browser.texts(".open .opener")]
    Browser.click("#gvl a:text-is('c')") # A row that the filter hides.
    assert_equal %w[b-10 c b-9 a-2], names.call
  end

  def test_a_long_table_shows_its_first_rows_until_asked_or_linked_to
    trace = scripted { 9.times { |number| span("job #{number}") { hold(100 + number) } } }
    open_page(trace)
    assert_equal 5, Browser.texts("#spans .opener").size

    Browser.click("#spans .more")
    assert_equal 9, Browser.texts("#spans .opener").size
    open_page(trace, at: "span-9")
    assert_equal ["job 0"], Browser.texts(".chosen .opener")
  end

  def test_a_request_that_is_paused_before_it_is_routed_has_its_last_name_throughout
    open_page(scripted do
      span("(unrouted request)", renamed: "Orders#show") do
        hold(50)
        row("e", ts:, cat: "span", id2: {local: "1"}, args: {tid: 1, id: 1, end: "paused"})
        row("b", ts:, cat: "span", id2: {local: "1"}, name: "(unrouted request)", args: {tid: 1, id: 1})
        hold(50)
      end
    end)

    assert_equal ["Orders#show"], Browser.evaluate("lanes[0].segments.map((segment) => segment.span)").uniq
  end

  def test_the_timeline_zooms_and_a_wait_in_it_leads_to_its_culprit
    open_page(shop)
    assert_equal %w[io gvl lock pool].map { colour(_1) }, [0.2, 0.48, 0.62, 0.8].map { pixel("#thread-2 canvas", _1) }

    drag("#thread-2 canvas", 0.43, 0.53) # From 103 to 127 ms, all of it a wait for the GVL.
    Browser.open(address_with("time="))
    assert_equal [colour("gvl")] * 2, [0.02, 0.98].map { pixel("#thread-2 canvas", _1) }

    Browser.click("#thread-2 canvas")
    assert_equal ["second, in Cheap#index: 30.0 ms waiting for the GVL, mostly held by first in Reports#show, at jobs/crunch.rb:12"],
      Browser.texts("#timeline .readout")
    Browser.press("0")
    assert_equal colour("io"), pixel("#thread-2 canvas", 0.02)
    Browser.click("#timeline .readout a")
    assert_equal "culprit-1", chosen
  end

  def test_a_slow_request_has_its_own_timeline_from_its_arrival
    open_page(shop, "--span", "Cheap*", at: "slow-1")

    assert_equal %w[queue gvl lock pool io].map { colour(_1) }, [0.2, 0.48, 0.62, 0.8, 0.96].map { pixel(".open [data-lane]", _1) }
    drag(".open [data-lane]", 0.62, 0.62)
    assert_equal ["Cheap#index: 40.0 ms waiting for a lock, mostly because of reports.rb:8"], Browser.texts(".open .readout")
  end

  def test_the_flame_graph_folds_libraries_zooms_and_leads_to_the_culprit
    gem = %w[deep middle entry].map { [_1, "/usr/gems/json-2/lib/json.rb", 5] }
    open_page(scripted { hold(300, stack: [*gem, ["dump", "/app/a.rb", 1]]) && hold(100, stack: [["sort", "/app/b.rb", 2]]) })
    boxes = -> { Browser.texts(".box").drop(2).map { _1.split.first } }

    assert_equal %w[dump entry deep sort], boxes.call
    Browser.click("#flame input")
    Browser.click(".box:has-text('dump')")
    Browser.open(address_with("flame="))

    assert_equal %w[dump entry middle deep], boxes.call
    assert_equal ["dump at a.rb:1: 300 ms of waiting, 75% of the graph"], Browser.texts("#flame .readout")
    Browser.click("#flame .readout a")
    assert_equal "culprit-1", chosen
  end

  def test_a_sound_prediction_is_shown_and_sorts_by_its_figures
    trace = scripted(cpus: 1) { serve_pairs(60, [:io, 100]) }
    open_page(trace)

    assert_equal [gvl_tracing("predict", trace, "--json").json[:recommendation]], Browser.texts("#prediction .advice")
    assert_equal ["2 recommended"], Browser.texts("#prediction th:has(.best)")
    Browser.click("#prediction button:text-is('p99')")
    assert_equal ["200 ms", "100 ms"], Browser.texts("#prediction [data-label=p99]").uniq
  end

  def test_hostile_names_stay_text_in_every_field_and_fit_a_phone
    File.write(File.join(scratch, "<img src=x>.rb"), HOSTILE)
    text = File.read(shop(host: "orders", ruby: "orders")).gsub(/Reports#show|Cheap#index|Object#crunch|<main>|orders|cheap-1|first|second|rates|reports|cheap|main/) do |name|
      (HOSTILE + name).to_json[1..-2]
    end
    File.write(trace = File.join(scratch, "<b>&\xFF.json"), text.gsub("jobs/crunch.rb", "<img src=x>.rb").sub(/("frames":\[\d+),12/, '\1,1'))
    open_page(trace, "--source", "--thread", "*<img*", at: "%22%3E%3Cimg?time=x&flame=9,-1&spans.sort=99", **PHONE)
    Browser.evaluate("document.querySelectorAll('details').forEach((fold) => { fold.open = true; })")
    Browser.evaluate("document.querySelectorAll('.opener').forEach((opener) => opener.click())")
    drag("#thread-2 canvas", 0.48, 0.48)

    shown = HOSTILE.sub("\e", "\\e").sub("\u202E") { "\\u202E" }
    [".origin", "aside", ".findings", "#blame h2", "#blame tbody th", ".stack", "mark", "#spans .opener", "#threads tbody th",
      "#timeline .readout", "#slowest .cause", ".box"].each do |place|
      assert_includes Browser.texts(place).join, shown, place
    end
    assert_equal [0, 2, 360], Browser.evaluate("[document.images.length, document.scripts.length, document.documentElement.scrollWidth]")
  end

  def test_the_policy_refuses_any_other_script
    path = write_page(shop)
    File.write(path, File.read(path, encoding: "UTF-8").sub("<main>", "<main><script>alert(1)</script>"))
    error = assert_raises(Browser::Error) { Browser.open("file://#{path}") }

    assert_match(/Content Security Policy/, error.message)
    refute_match(/dialog/, error.message)
  end

  def test_without_scripts_the_verdict_and_tables_show_and_rows_open
    open_page(shop, javaScriptEnabled: false)

    assert_match(/\AVerdict: /, Browser.texts("h1").first)
    assert_equal %w[Cheap#index Other#index Reports#show], Browser.texts("#spans .opener").sort
    assert_empty Browser.texts("canvas, .breakdown")
    Browser.click("#slowest .opener:has-text('Cheap#index')")
    assert_equal 1, Browser.texts(".breakdown").size
  end

  def test_an_empty_a_cut_and_a_lossy_trace_say_so
    open_page(scripted(names: []) {})
    assert_equal ["Verdict"], Browser.texts("nav a")

    File.truncate(trace = shop, File.size(trace) - 400)
    open_page(trace)
    assert_match(/\AVerdict, up to the cut: /, Browser.texts("h1").first)
    assert_includes Browser.texts(".findings p"), "The trace was cut short; the report covers it up to the cut."

    open_page(scripted { hold(100) && lose(5) && pass(100) && hold(1) })
    assert_match(/lost 5 events/, Browser.texts(".findings").first)
    assert_equal colour("unknown"), pixel("#thread-1 canvas", 0.75)
  end

  def test_two_thousand_threads_with_long_names_and_deep_stacks_fit_and_the_page_says_what_it_left_out
    trace = scripted(names: Array.new(2000) { "worker #{_1} #{"x" * 200}" }) do
      100.times { |job| span("job #{job}") { hold(20 + job, kind: "c_call", stack: Array.new(200) { ["m" * 200, "/app/#{job}/#{_1}.rb", 1] }) } }
    end
    open_page(trace)
    threads = Browser.texts("#threads tbody").size

    assert_operator File.size(File.join(scratch, "page.html")), :<, 2_000_000
    assert_match(/ of 100 culprits; .* #{threads} of 2,000 threads/, Browser.texts("#left-out").first)
    assert_equal (20..119).sum, Browser.evaluate("buildTree(false).caused") / 1e6
  end

  private

  def write_page(trace, *flags) = File.join(scratch, "page.html").tap { gvl_tracing("report", trace, "--html", "-o", _1, *flags) }

  def open_page(trace, *flags, at: nil, **options) = Browser.open("file://#{write_page(trace, *flags)}#{"##{at}" if at}", **options)

  def address_with(text) = Browser.run("await page.waitForURL((url) => url.hash.includes(#{text.to_json})); return page.url()")

  def chosen = Browser.evaluate("document.querySelector('.chosen').id")

  def assert_in_view(selector)
    assert_includes 40..Browser.evaluate("innerHeight"), Browser.evaluate("document.querySelector('#{selector}').getBoundingClientRect().top")
  end

  # Each row's milliseconds in these columns. A cell's text must be its value, to three digits.
  def figures(table, *labels)
    Browser.evaluate(<<~JS).each { |row| row.each { |_, text, expected| assert_equal expected, text } }.map { |row| row.map { _1.first / 1e6 } }
      [...document.querySelector('[data-table="#{table}"]').tBodies].map((row) => #{labels.to_json}.map((label) => {
        const { dataset: { value }, textContent } = row.querySelector(`[data-label="${label}"]`);
        const exact = Number(textContent.replace(/[^\\d.]/g, '')) * (UNITS.find(([unit]) => textContent.endsWith(` ${unit}`))?.[1] ?? 0);
        return [Number(value), textContent, Math.abs(exact - value) <= value * 0.0051 ? textContent : formatTime(Number(value))];
      }))
    JS
  end

  def colour(name) = Browser.evaluate("colour('#{name}')").scan(/\h\h/).map(&:hex)

  # Near the bottom of a canvas, once it has been drawn. `at` is a share of its width.
  def pixel(selector, at)
    Browser.evaluate(<<~JS)
      new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))).then(() => {
        const canvas = document.querySelector(#{selector.to_json}), copy = new OffscreenCanvas(1, 1).getContext('2d');
        copy.drawImage(canvas, -Math.round(#{at} * canvas.width), 5 - canvas.height);
        return [...copy.getImageData(0, 0, 1, 1).data].slice(0, 3);
      })
    JS
  end

  def drag(selector, from, to)
    Browser.run(<<~JS)
      const canvas = page.locator(#{selector.to_json});
      await canvas.evaluate((one) => one.scrollIntoView({ block: 'center' }));
      const { x, y, width } = await canvas.boundingBox();
      await page.mouse.move(x + #{from} * width, y + 20);
      await page.mouse.down();
      await page.mouse.move(x + #{to} * width, y + 20);
      await page.mouse.up();
    JS
  end
end
