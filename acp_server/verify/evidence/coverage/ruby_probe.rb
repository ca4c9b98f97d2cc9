# Reports which lines of the changed files hold code, and which of those run.
#
# It traces only those files, and leaves `Coverage` to the project's own tool. It requires no library.
lambda do
  root = File.read(File.join(__dir__, "root"))
  targets = File.read(File.join(__dir__, "targets")).split("\n").map { |name| "#{root}/#{name}" }
  report = File.open(File.join(__dir__, "..", "keep", "ruby"), "a").tap { |file| file.sync = true }
  say = ->(line) { report.write("#{line}\n") unless report.closed? }
  lines_of = lambda do |code|
    lines = code.trace_points.select { |_, event| event == :line }.map(&:first)
    code.each_child { |child| lines += lines_of.call(child) }
    lines
  end

  TracePoint.new(:script_compiled) do |compiled|
    next if compiled.eval_script

    code = compiled.instruction_sequence
    path = code.absolute_path.to_s
    say.call("testing") if path.start_with?(root) && path =~ %r{(/test_[^/]*|_(test|spec))\.rb\z}
    next unless (file = targets.index(path)) && (lines = lines_of.call(code)).any?

    say.call("code #{file} #{lines.join(' ')}")
    seen = {}
    TracePoint.new(:line) do |step|
      seen[step.lineno] ||= say.call("ran #{file} #{step.lineno}")
    end.enable(target: code)
  end.enable
end.call if RUBY_ENGINE == "ruby" && RUBY_VERSION >= "2.6"
