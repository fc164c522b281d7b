/* The page's tests are in one file so that they share one browser. Each group has a module in ./page. */
import { beforeAll, describe } from 'vitest';
import { startBrowser } from './page/browser.js';
import { commandTests } from './page/commands.js';
import { comparingTests } from './page/comparing.js';
import { largeTests } from './page/large.js';
import { liveTests } from './page/live.js';
import { navigationTests } from './page/navigation.js';
import { overviewTests } from './page/overview.js';
import { readingTests } from './page/reading.js';

beforeAll(startBrowser);

describe('the overview', overviewTests);
describe('reading', readingTests);
describe('navigation', navigationTests);
describe('comparing', comparingTests);
describe('live updates', liveTests);
describe('large runs', { tags: ['slow'] }, largeTests);
describe('from the command line', commandTests);
