//go:build integration && release

package main

import "testing"

func TestARealOpenCode(t *testing.T) { realACPAgent(t, "opencode") }
func TestARealQwenCode(t *testing.T) { realACPAgent(t, "qwen") }

// `make release-check` runs only the tests of its own files.
func TestTheOtherRealACPAgents(t *testing.T) {
	t.Run("gemini", TestARealGeminiCLI)
	t.Run("copilot", TestARealCopilotCLI)
}
