// The JSON that runner/report/html_run.c, html_node.c and `fleetrun serve` write. Only tsc reads this file.
// Times are milliseconds, a place is an index into `rows`, and attempts and spans come newest first.

/**
 * @typedef {{input_tokens: number, output_tokens: number, cost: ?number, known_cost?: number}} Usage
 * @typedef {{code: string, cause?: string, message: string, hint?: string}} Problem
 * @typedef {{event: number, attempt: number, text: string}} Citation
 * @typedef {{code: string, name: string, confidence: number, hint: string, evidence: Citation[]}} Signal
 * @typedef {{agent: string, step: number, reasons: string[]}} Blame
 * @typedef {{primary: ?Signal, signals: Signal[], blame: ?Blame, judge?: Attribution}} Attribution
 * @typedef {{error?: Problem, repair_hint?: string, attribution?: Attribution}} Verdict
 * @typedef {Verdict & {id: string, command: string, evidence: string, broke?: string[],
 *   allow_failure?: boolean}} Cause
 *
 * @typedef {{value: number, low: ?number, high: ?number, tasks: number}} Estimate
 * @typedef {{pass_at: Record<string, Estimate>, pass_all: Record<string, Estimate>, passed?: number}} Stage
 * @typedef {Stage & {before_repair: Stage}} Stages
 * @typedef {Stages & {tasks: number, scored: number, pending: number, failures: Record<string, number>,
 *   difference?: Stages & {from: string}, cost_per_success: ?number}} Arm
 * @typedef {{method: string, arms: Record<string, Arm>}} Study
 *
 * @typedef {[start: number, end: number, status: string]} Span
 * @typedef {{id: string, status: string, note?: string, duration_ms: number, owner?: number, needs: number[],
 *   spans: Span[], passed?: number, scored?: number}} Row
 * @typedef {{code: string, name: string, definition: string, share: number}} Mode
 * @typedef {{run: string, name: string, status: string, message?: string, archive: string, patch?: string,
 *   started_ms: number, duration_ms: number, span_ms: number, usage: Usage, counts: Record<string, number>,
 *   root_causes: string[], counted_causes: number, causes: Cause[],
 *   modes: Record<string, number>, mast: Mode[],
 *   studies?: Record<string, Study>, critical: number[], rows: Row[]}} Run
 *
 * @typedef {{passed: number, failed: number, skipped: number, failing?: string[]}} Tests
 * @typedef {{name: string, passed: boolean, message?: string, output?: string, broken_by?: string,
 *   tests?: Tests, files?: string[], flaky?: boolean, note?: string, owner?: string}} Check
 * @typedef {{event: number, kind: string, label?: string, text?: string, failed?: boolean,
 *   left_out?: number}} Step
 * @typedef {{index: number, kind?: string, agent?: string, model?: string, note?: string,
 *   duration_ms?: number, error?: Problem, usage?: Usage, prompt?: string, steps?: Step[], diff?: string,
 *   output?: string, stderr?: string, baseline?: Check[], checks?: Check[], rechecks?: Check[],
 *   violations?: {clause: string, message: string}[],
 *   events: Record<'baseline' | 'checks' | 'rechecks' | 'violations', number[]> &
 *     {output: number, diff: number}}} Attempt
 * @typedef {Verdict & {id: string, command?: string, differs?: string, unverified?: boolean, tests?: string,
 *   changes?: {status?: string, files: {path: string, change: string, refused?: boolean}[]},
 *   trials?: {scored: number, passed: number, pending: number}, attempts: Attempt[]}} Detail
 *
 * @typedef {{run: string, status: string, name: string, started: string, duration_ms: number}} PastRun
 * @typedef {Usage & {name: string, running: number, slots: ?number, standing: string, attempts: number}} Agent
 *
 * @typedef {Node | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | (Leaf | Leaf[])[]} Content
 */
