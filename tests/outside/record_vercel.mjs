// Runs a short agent on the Vercel AI SDK's own mock model, and prints its spans as OTLP JSON.
// Usage: node record_vercel.mjs INTEGRATION, where that is OpenTelemetry or LegacyOpenTelemetry.

import * as integrations from "@ai-sdk/otel";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { generateText, jsonSchema, registerTelemetry, stepCountIs, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
registerTelemetry(new integrations[process.argv[2]]());

const commands = ["ls build", "du build", "rm -r build"];
const model = new MockLanguageModelV4({
  doGenerate: async () => {
    const command = commands.shift();
    const call = { type: "tool-call", toolCallId: "call_0", toolName: "shell", input: JSON.stringify({ command }) };
    return {
      content: [command ? call : { type: "text", text: "Done." }],
      finishReason: { unified: command ? "tool-calls" : "stop" },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    };
  },
});
const shell = tool({ inputSchema: jsonSchema({ type: "object" }), execute: async ({ command }) => `ran ${command}` });
await generateText({ model, tools: { shell }, prompt: "Clear the build folder", stopWhen: stepCountIs(9) });
process.stdout.write(JsonTraceSerializer.serializeRequest(exporter.getFinishedSpans()));
