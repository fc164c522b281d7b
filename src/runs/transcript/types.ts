import type { Span } from '../model/span.js';

export interface Part {
  /**
   * `media` is an image, a sound or a file, which `text` describes. `gap` marks something missing from the file, and
   * `text` says what. `reference` names content that the provider stores. `other` is a block of an unknown kind, as JSON.
   */
  type: 'text' | 'reasoning' | 'refusal' | 'call' | 'result' | 'document' | 'reference' | 'media' | 'gap' | 'other';
  /** Exactly as it was sent. For a call, its arguments. */
  text: string;
  /** The id of a call, or of the call that a result answers. */
  id?: string;
  /** The tool's name. Most results have none: see `findCall`. */
  name?: string;
  isError?: boolean;
  /** Whether some of the text was cut out to fit a size limit. The text has a mark in that place. */
  isCut?: boolean;
}

/** Equal messages of one transcript are the same object, so never change one. */
export interface Message {
  /** `system`, `user`, `assistant`, `tool` or the provider's own word. `gap` if the message only stands for missing ones. */
  role: string;
  /** The speaker's name, if the request gave one. */
  name?: string;
  parts: Part[];
  /** A sentence that says why an answer ended early, as at a filter or a length limit. */
  stopped?: string;
}

/** A tool that was offered to the model. */
export interface Tool {
  name: string;
  description?: string;
  /** The JSON schema of its arguments, exactly as it was sent. */
  schema?: string;
}

/** A span's input and output. */
export interface Content {
  /** The system prompt comes first. A tool's span has one message with the role `arguments`. */
  input: Message[];
  /** One message for each alternative answer. A tool's span has one with the role `result`. */
  output: Message[];
  tools: Tool[];
  /** A sentence for each place where the list of tools is, or may be, incomplete. */
  toolGaps: string[];
}

/** A difference between a turn's prompt and what the turn before it had sent or received. */
export interface Change {
  type: 'edited' | 'removed' | 'inserted';
  /** `answer` is the previous answer, sent back in another form. `tool order` has the tools' names as its texts. */
  subject: 'system' | 'message' | 'answer' | 'tool' | 'tool order';
  /** The message's index in this turn's `input`, and in the previous turn's. */
  index?: number;
  previousIndex?: number;
  /** The message's role, or the tool's name. */
  name: string;
  /** The whole texts, for `highlight`. One is empty if the item was inserted or removed. */
  before: string;
  after: string;
}

/** A chat call. Its number comes from `numberTurns`, because it depends on the other traces of the run. */
export interface Turn extends Content {
  span: Span;
  agentRun: Span | undefined;
  /** The turn before it in its own conversation, or else the last turn of the same agent's run. */
  previous: Turn | undefined;
  /**
   * Where its history is: sent again in `input`, kept by the provider, or nowhere because the turn starts a conversation.
   * A turn that starts one is compared with `previous` only in its system prompt and its tools.
   */
  history: 'resent' | 'provider' | 'none';
  /** The indexes in `input` of the new messages. Inserted and edited messages are in `changes` instead. */
  added: number[];
  changes: Change[];
}
