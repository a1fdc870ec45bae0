#!/usr/bin/env node
// A scripted model server for testing agent CLIs. Node 20+, no dependencies, 127.0.0.1 only.
//
//   node mock-model.mjs SCRIPT.json [--port N] [--port-file FILE] [--log FILE]
//
//   --port       default 0 (any free port). Once listening it prints "http://127.0.0.1:PORT".
//   --port-file  also write the port number to FILE (it appears atomically).
//   --log        append one JSON line per request: {ms, method, path, api, turn, body}.
//                turn is the script index served, "aside", "exhausted", "refused" or null.
//
// The request path picks the protocol; any prefix is accepted. Replies stream,
// except for Anthropic and Chat requests without "stream": true and Gemini :generateContent.
//   .../messages                      Anthropic Messages
//   .../chat/completions              OpenAI Chat Completions
//   .../responses                     OpenAI Responses
//   ...:[stream]generateContent       Gemini
// Token counting paths get a fixed number. Everything else gets 404.
//
// Script: {"turns": [TURN, ...], "aside": "Mock title"}. Each model request takes the next turn,
// and after the last turn every request gets HTTP 400. PUT /script replaces the script and starts it over.
// If the script has a "key", a model request that has it in no header takes no turn and gets HTTP 401.
// A request that offers no tools (CLIs use these for session titles and the like) takes no turn and
// gets the "aside" text. Set "aside": null when the agent under test has no tools at all.
//
// TURN fields, all optional:
//   "text": "..."                     assistant text, sent in two pieces
//   "tool": {"name": "Read", "input": {...}}    a tool call, after the text; use the CLI's own names
//   "tools": [{...}, {...}]           several calls in one reply
//                                     (Responses only: a string input makes a free-form tool call)
//   "stop": "max_tokens"              end the reply as cut off by the output limit
//   "drop": true                      close the socket after the content, before the closing events
//   "usage": {"input": 100, "output": 20, "cached": 0}    these are the defaults; input includes cached
//   "status": 429                     an HTTP error instead; with "message" and "headers" if wanted
//   "delay_ms": 500                   wait before answering
//   "repeat": 5                       serve this turn 5 times, or "forever"
//
// Example: {"turns": [{"status": 429, "headers": {"retry-after": "1"}},
//                     {"tool": {"name": "Bash", "input": {"command": "ls"}}}, {"text": "Done."}]}
import { appendFileSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { port: { type: 'string' }, 'port-file': { type: 'string' }, log: { type: 'string' } },
});
if (positionals.length !== 1) {
  console.error('usage: mock-model.mjs SCRIPT.json [--port N] [--port-file FILE] [--log FILE]');
  process.exit(2);
}
let script = JSON.parse(readFileSync(positionals[0], 'utf8'));
if (!Array.isArray(script.turns)) {
  console.error('mock-model: the script needs a "turns" array');
  process.exit(2);
}

// ---- Script ----

let position = 0;
let timesServed = 0;
let serial = 0;
const newId = (prefix) => `${prefix}_mock${process.pid}_${++serial}`; // stays unique across a resume

function offersTools(body) {
  const lists = [body.tools, ...(Array.isArray(body.input) ? body.input.map((item) => item?.tools) : [])];
  return lists.some((list) => list?.some((tool) => tool.functionDeclarations?.length !== 0));
}

function replaceScript(replacement) {
  script = replacement;
  position = 0;
  timesServed = 0;
}

function takeTurn(body, headers) {
  const hasKey = (value) => value === script.key || value === `Bearer ${script.key}`;
  if (script.key && !Object.values(headers).some(hasKey)) return ['refused', { status: 401 }];
  const asideText = script.aside === undefined ? 'Mock title' : script.aside;
  if (asideText !== null && !offersTools(body)) return ['aside', { text: asideText }];
  const index = position;
  const turn = script.turns[index];
  if (!turn) return ['exhausted', { status: 400, message: 'mock script has no more turns' }];
  if (turn.repeat !== 'forever' && ++timesServed >= (turn.repeat ?? 1)) {
    position++;
    timesServed = 0;
  }
  return [index, turn];
}

function replyFor(turn, model) {
  const calls = turn.tools ?? (turn.tool ? [turn.tool] : []);
  return {
    model,
    text: turn.text ?? '',
    calls: calls.map((call) => ({ id: newId('call'), name: call.name, input: call.input ?? {} })),
    cutOff: turn.stop === 'max_tokens',
    usage: { input: 100, output: 20, cached: 0, ...turn.usage },
  };
}

function halves(text) {
  const characters = [...text];
  const middle = Math.ceil(characters.length / 2);
  return [characters.slice(0, middle).join(''), characters.slice(middle).join('')].filter(Boolean);
}

// ---- Protocols ----
// Each returns {content, closing, whole}: two lists of stream events and the non-streaming body.

function anthropic({ model, text, calls, cutOff, usage }) {
  const stop_reason = cutOff ? 'max_tokens' : calls.length ? 'tool_use' : 'end_turn';
  const tokens = {
    input_tokens: usage.input - usage.cached,
    cache_read_input_tokens: usage.cached,
    cache_creation_input_tokens: 0,
    output_tokens: usage.output,
  };
  const blocks = [...(text ? [{ type: 'text', text }] : []), ...calls.map((c) => ({ type: 'tool_use', ...c }))];
  const base = { id: newId('msg'), type: 'message', role: 'assistant', model, stop_sequence: null };
  const opening = { ...base, content: [], stop_reason: null, usage: { ...tokens, output_tokens: 1 } };
  const content = [{ type: 'message_start', message: opening }];
  blocks.forEach((block, index) => {
    const isText = block.type === 'text';
    const empty = isText ? { ...block, text: '' } : { ...block, input: {} };
    content.push({ type: 'content_block_start', index, content_block: empty });
    for (const piece of halves(isText ? block.text : JSON.stringify(block.input))) {
      const delta = isText ? { type: 'text_delta', text: piece } : { type: 'input_json_delta', partial_json: piece };
      content.push({ type: 'content_block_delta', index, delta });
    }
    content.push({ type: 'content_block_stop', index });
  });
  const closing = [
    { type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage: tokens },
    { type: 'message_stop' },
  ];
  return { content, closing, whole: { ...base, content: blocks, stop_reason, usage: tokens } };
}

function chat({ model, text, calls, cutOff, usage }) {
  const finish_reason = cutOff ? 'length' : calls.length ? 'tool_calls' : 'stop';
  const tokens = {
    prompt_tokens: usage.input,
    completion_tokens: usage.output,
    total_tokens: usage.input + usage.output,
    prompt_tokens_details: { cached_tokens: usage.cached },
  };
  const base = { id: newId('chatcmpl'), created: Math.floor(Date.now() / 1000), model };
  const chunk = (delta, reason = null) =>
    ({ ...base, object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason: reason }] });
  const toolCalls = calls.map(({ id, name, input }) =>
    ({ id, type: 'function', function: { name, arguments: JSON.stringify(input) } }));
  const content = [
    chunk({ role: 'assistant', content: '' }),
    ...halves(text).map((piece) => chunk({ content: piece })),
    ...toolCalls.map((call, index) => chunk({ tool_calls: [{ index, ...call }] })),
  ];
  const message = { role: 'assistant', content: text, ...(calls.length && { tool_calls: toolCalls }) };
  return {
    content,
    closing: [{ ...chunk({}, finish_reason), usage: tokens }, '[DONE]'],
    whole: { ...base, object: 'chat.completion', choices: [{ index: 0, message, finish_reason }], usage: tokens },
  };
}

function responses({ model, text, calls, cutOff, usage }) {
  const base = { id: newId('resp'), object: 'response', created_at: Math.floor(Date.now() / 1000), model };
  const content = [{ type: 'response.created', response: { ...base, status: 'in_progress', output: [] } }];
  const output = [];
  function addItem(item, blank, deltaType, pieces) {
    const output_index = output.push({ ...item, status: 'completed' }) - 1;
    const added = { ...item, ...blank, status: 'in_progress' };
    content.push({ type: 'response.output_item.added', output_index, item: added });
    for (const delta of pieces) {
      content.push({ type: deltaType, item_id: item.id, output_index, content_index: 0, delta });
    }
    content.push({ type: 'response.output_item.done', output_index, item: output[output_index] });
  }
  if (text) {
    const parts = [{ type: 'output_text', text, annotations: [] }];
    const item = { id: newId('msg'), type: 'message', role: 'assistant', content: parts };
    addItem(item, { content: [] }, 'response.output_text.delta', halves(text));
  }
  for (const { id, name, input } of calls) {
    if (typeof input === 'string') {
      const item = { id: newId('ctc'), type: 'custom_tool_call', call_id: id, name, input };
      addItem(item, { input: '' }, 'response.custom_tool_call_input.delta', halves(input));
    } else {
      const item = { id: newId('fc'), type: 'function_call', call_id: id, name, arguments: JSON.stringify(input) };
      addItem(item, { arguments: '' }, 'response.function_call_arguments.delta', halves(item.arguments));
    }
  }
  const status = cutOff ? 'incomplete' : 'completed';
  const response = {
    ...base,
    status,
    output,
    incomplete_details: cutOff ? { reason: 'max_output_tokens' } : null,
    usage: {
      input_tokens: usage.input,
      input_tokens_details: { cached_tokens: usage.cached },
      output_tokens: usage.output,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: usage.input + usage.output,
    },
  };
  const closing = [{ type: `response.${status}`, response }];
  [...content, ...closing].forEach((event, number) => { event.sequence_number = number; });
  return { content, closing, whole: response };
}

function gemini({ model, text, calls, cutOff, usage }) {
  const base = { responseId: newId('resp'), modelVersion: model };
  const partial = (parts) => ({ ...base, candidates: [{ index: 0, content: { role: 'model', parts } }] });
  const final = (parts) => ({
    ...base,
    candidates: [{ index: 0, content: { role: 'model', parts }, finishReason: cutOff ? 'MAX_TOKENS' : 'STOP' }],
    usageMetadata: {
      promptTokenCount: usage.input,
      cachedContentTokenCount: usage.cached,
      candidatesTokenCount: usage.output,
      totalTokenCount: usage.input + usage.output,
    },
  });
  const callParts = calls.map(({ name, input }) => ({ functionCall: { name, args: input } }));
  const content = halves(text).map((piece) => partial([{ text: piece }]));
  if (calls.length) content.push(partial(callParts));
  return { content, closing: [final([{ text: '' }])], whole: final([...(text ? [{ text }] : []), ...callParts]) };
}

const APIS = [
  { name: 'anthropic', path: /\/messages$/, build: anthropic, streams: (body) => body.stream },
  { name: 'chat', path: /\/chat\/completions$/, build: chat, streams: (body) => body.stream },
  { name: 'responses', path: /\/responses$/, build: responses, streams: () => true },
  { name: 'gemini', path: /:(streamG|g)enerateContent$/, build: gemini, streams: (_, path) => /:stream/.test(path) },
];

// Error names by status: Anthropic type, OpenAI code, Gemini status.
const ERROR_NAMES = {
  400: ['invalid_request_error', 'invalid_request_error', 'INVALID_ARGUMENT'],
  401: ['authentication_error', 'invalid_api_key', 'UNAUTHENTICATED'],
  403: ['permission_error', 'permission_denied', 'PERMISSION_DENIED'],
  404: ['not_found_error', 'not_found', 'NOT_FOUND'],
  429: ['rate_limit_error', 'rate_limit_exceeded', 'RESOURCE_EXHAUSTED'],
  500: ['api_error', 'server_error', 'INTERNAL'],
  529: ['overloaded_error', 'server_error', 'UNAVAILABLE'],
};

function errorBody(apiName, status, message = `mock error ${status}`) {
  const [anthropicType, openaiCode, geminiStatus] = ERROR_NAMES[status] ?? ERROR_NAMES[status < 500 ? 400 : 500];
  if (apiName === 'anthropic') return { type: 'error', error: { type: anthropicType, message } };
  if (apiName === 'gemini') return { error: { code: status, message, status: geminiStatus } };
  return { error: { message, type: openaiCode, code: openaiCode, param: null } };
}

// ---- Server ----

function sendJson(res, status, body, headers) {
  res.writeHead(status, { 'content-type': 'application/json', ...headers });
  res.end(JSON.stringify(body));
}

function eventText(event) {
  if (typeof event === 'string') return `data: ${event}\n\n`;
  return `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`;
}

async function readBody(req) {
  const chunks = [];
  for await (const chunk of req) chunks.push(chunk);
  try {
    const body = JSON.parse(Buffer.concat(chunks).toString('utf8'));
    return typeof body === 'object' ? body : null;
  } catch {
    return null;
  }
}

async function handle(req, res) {
  const path = req.url.split('?')[0];
  const body = await readBody(req);
  if (req.method === 'PUT' && path === '/script') {
    replaceScript(body);
    return sendJson(res, 200, {});
  }
  const api = req.method === 'POST' ? APIS.find((candidate) => candidate.path.test(path)) : undefined;
  const [label, turn] = api && body ? takeTurn(body, req.headers) : [null, null];
  if (options.log) {
    const ms = Math.round(performance.now());
    const entry = { ms, method: req.method, path: req.url, api: api?.name ?? null, turn: label, body };
    appendFileSync(options.log, `${JSON.stringify(entry)}\n`);
  }
  if (/(\/count_tokens|:countTokens)$/.test(path)) return sendJson(res, 200, { input_tokens: 100, totalTokens: 100 });
  if (!api) return sendJson(res, 404, errorBody(null, 404, 'the mock does not serve this path'));
  if (!body) return sendJson(res, 400, errorBody(api.name, 400, 'the request body is not a JSON object'));

  if (turn.delay_ms) await sleep(turn.delay_ms);
  if (turn.status) return sendJson(res, turn.status, errorBody(api.name, turn.status, turn.message), turn.headers);

  const model = body.model ?? path.match(/models\/([^:]+)/)?.[1] ?? 'mock';
  const { content, closing, whole } = api.build(replyFor(turn, model));
  if (!api.streams(body, path)) return turn.drop ? res.destroy() : sendJson(res, 200, whole, turn.headers);

  res.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache', ...turn.headers });
  for (const event of content) res.write(eventText(event));
  if (turn.drop) return sleep(100).then(() => res.destroy());
  res.end(closing.map(eventText).join(''));
}

const server = createServer((req, res) => {
  handle(req, res).catch((error) => {
    console.error(`mock-model: ${error.message}`);
    res.destroy();
  });
});
server.listen(Number(options.port ?? 0), '127.0.0.1', () => {
  const { port } = server.address();
  if (options['port-file']) {
    writeFileSync(`${options['port-file']}.tmp`, `${port}\n`);
    renameSync(`${options['port-file']}.tmp`, options['port-file']);
  }
  console.log(`http://127.0.0.1:${port}`);
});
