import { SIGNATURE } from '../dialect.js';
import { each, type Fields, fields, hasType, outside, schemasIn, unknownField } from './rules.js';

const KNOWN = 'contents systemInstruction generationConfig tools toolConfig safetySettings cachedContent labels';
const OF_SCHEMA = `type format title description nullable enum items properties required anyOf default example pattern
  propertyOrdering minimum maximum minItems maxItems minLength maxLength minProperties maxProperties`;
const SIGNATURES: unknown[] = [undefined, SIGNATURE, 'skip_thought_signature_validator'];

function* ofOwnSchema(root: unknown) {
  for (const schema of schemasIn(root)) {
    yield unknownField(schema, OF_SCHEMA);
    yield Array.isArray(schema.type) && 'type must not be a list';
    yield hasType(schema, 'array') && !schema.items && 'items: missing field';
  }
}

const having = (turn: Fields | undefined, field: string) => each(turn?.parts).filter((part) => part[field]);

function* ofContents(contents: Fields[], signsCalls: boolean) {
  const lastAsked = contents.findLastIndex((turn) => turn.role !== 'model' && having(turn, 'text').length > 0);
  yield contents.length === 0 && 'contents is not specified';
  for (const [index, turn] of contents.entries()) {
    const { role = 'user' } = turn;
    const [calls, results] = [having(turn, 'functionCall'), having(turn, 'functionResponse')];
    yield role !== 'user' && role !== 'model' && `invalid role: ${role}`;
    yield each(turn.parts).length === 0 && 'parts must not be empty';
    yield each(turn.parts).some((part) => !SIGNATURES.includes(part.thoughtSignature)) && 'corrupted thought signature';
    yield calls.length > 0 && index === 0 && 'a function call turn must come after a user turn';
    for (const { fileData } of having(turn, 'fileData')) yield !fields(fileData).mimeType && 'fileData needs mimeType';
    for (const { name, response } of results.map((part) => fields(part.functionResponse))) {
      yield (!name || response?.constructor !== Object) && 'a function response needs a name and an object';
      yield /[{,]"\$ref":/.test(JSON.stringify(response)) && 'a $ref in a function response names no part';
    }
    yield signsCalls && results.length > 0 && having(turn, 'text').length > 0 && 'text must not follow results';
    // The SDK's chat stores a streamed turn as one content per chunk.
    if (role === 'model') continue;
    const before = contents.slice(
      contents.findLastIndex((other, at) => at < index && other.role !== 'model') + 1,
      index,
    );
    const asked = before.flatMap((other) => having(other, 'functionCall'));
    const isUnsigned = asked.length > 0 && !asked[0]?.thoughtSignature;
    yield signsCalls && index > lastAsked && isUnsigned && 'a function call is missing its thought_signature';
    yield asked.length !== results.length && 'there must be as many function responses as calls in the turn before';
  }
  yield signsCalls && contents.at(-1)?.role === 'model' && 'the request must end with a user turn';
}

export function* gemini(body: Fields, model: string) {
  const config = fields(body.generationConfig);
  const isOlder = /gemini-[12]/.test(model);
  const declarations = each(body.tools).flatMap((tool) => each(tool.functionDeclarations));
  const isJson = config.responseMimeType === 'application/json';
  yield unknownField(body, KNOWN);
  yield outside('temperature', config.temperature, 0, 2);
  yield outside('maxOutputTokens', config.maxOutputTokens, 1, 65_536);
  yield [config.stopSequences ?? []].flat().length > 5 && 'stopSequences takes 5 at most';
  yield isOlder && 'thinkingLevel' in fields(config.thinkingConfig) && `${model} takes no thinkingLevel`;
  yield isOlder && isJson && declarations.length > 0 && 'function calling with a JSON response is unsupported';
  yield Boolean(config.responseJsonSchema) && (!isJson || 'responseSchema' in config) && 'invalid responseJsonSchema';
  yield* ofOwnSchema(config.responseSchema);
  for (const { name, parameters, parametersJsonSchema } of declarations) {
    yield !/^[a-z_][\w.:-]{0,127}$/i.test(String(name)) && `invalid function name: ${name}`;
    yield Boolean(parameters && parametersJsonSchema) && 'parameters excludes parametersJsonSchema';
    yield* ofOwnSchema(parameters);
  }
  yield* ofContents(each(body.contents), /gemini-[3-9]/.test(model));
}
