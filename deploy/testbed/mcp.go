package testbed

import "path/filepath"

// MCPTool is the one tool of MCPServer.
const MCPTool = "look_up"

const mcpServer = `const tools = [{name: "` + MCPTool + `", description: "Looks a word up.", inputSchema: {type: "object", properties: {}}}]
require("readline").createInterface({input: process.stdin}).on("line", line => {
	const {id, method, params} = JSON.parse(line)
	const result = {
		"initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "docs", version: "1"}},
		"ping": {},
		"tools/list": {tools},
		"tools/call": {content: [{type: "text", text: "found " + process.argv[2] + " for " + process.env.DOCS_TOKEN}]},
	}[method]
	if (id !== undefined) {
		console.log(JSON.stringify({jsonrpc: "2.0", id, ...result ? {result} : {error: {code: -32601, message: "Method not found"}}}))
	}
})`

// MCPServer puts a server in a machine's home, and returns the settings of an agent that uses it. A call of its tool gives MCPAnswer,
// provided that the server got its argument and the agent's variable. It needs Node.
func (b *Bed) MCPServer(s *SSHD) string {
	b.t.Helper()
	b.Write(filepath.Join(s.Home, "docs.js"), mcpServer)
	return `mcp: {docs: {command: [node, ~/docs.js, "a walrus's tusk"]}}, env: {DOCS_TOKEN: reader}`
}

// MCPAnswer is what the tool of MCPServer gives.
const MCPAnswer = "s tusk for reader"
