# frozen_string_literal: true

require "json"

# A real Chromium with no network, shared by a file's tests. It needs Node.js, so it is for the tests in test/heavy/.
# Every call raises if the page has logged an error, shown a dialog or made a request.
module Browser
  DRIVER = File.expand_path("../browser/driver.js", __dir__)

  Error = Class.new(StandardError)

  class << self
    # `options` are those of Playwright's newPage.
    def open(url, **options) = ask(open: url, options:)

    # `code` is the body of an async function of Playwright's `page`.
    def run(code) = ask(run: code)

    def click(selector) = run("await page.locator(#{selector.to_json}).first().click()")

    def press(key) = run("await page.keyboard.press(#{key.to_json})")

    def evaluate(expression) = run("return page.evaluate(#{expression.to_json})")

    # Of the elements that are displayed.
    def texts(selector) = run("return page.locator(#{selector.to_json}).filter({visible: true}).allTextContents()")

    private

    def ask(**command)
      @driver ||= IO.popen(["node", DRIVER], "r+:UTF-8").tap { |driver| at_exit { driver.close } }
      @driver.puts JSON.generate(command)
      answer = JSON.parse(@driver.gets || raise(Error, "the browser did not start"))
      faults = [*answer["error"], *answer["problems"]]
      faults.empty? ? answer["value"] : raise(Error, faults.join("\n"))
    end
  end
end
