# typed: strict
# frozen_string_literal: true

# The repository is its own tap, and the formula builds the tap's checkout.
class Safedev < Formula
  desc "Disposable dev box for every repo"
  license "MIT"
  head "file://#{File.expand_path("..", __dir__)}", using: :git, branch: "main"

  depends_on "rust" => :build
  depends_on "lima"

  def install
    system "cargo", "install", *std_cargo_args
    generate_completions_from_executable(bin/"safedev", "completions")
    (man1/"safedev.1").write Utils.safe_popen_read(bin/"safedev", "man")
  end

  test do
    assert_equal "[]\n", shell_output("SAFEDEV_HOME=#{testpath} #{bin}/safedev ps --json")
  end
end
