/* The page's tests are in one file so that they share one browser. Each group has a module in ./page. */
import { beforeAll, describe } from 'vitest';
import { SIZES, screen, startBrowser } from './page/browser.js';
import { commandTests } from './page/commands.js';
import { comparingTests } from './page/comparing.js';
import { largeTests } from './page/large.js';
import { liveTests } from './page/live.js';
import { navigationTests } from './page/navigation.js';
import { overviewTests } from './page/overview.js';
import { readingTests } from './page/reading.js';
import { stoppedTests } from './page/stopped.js';

beforeAll(startBrowser);

describe.for(Object.keys(SIZES))('at %s size', (size) => {
  beforeAll(() => {
    screen.size = size;
    return () => {
      screen.size = 'desktop';
    };
  });
  describe('the overview', overviewTests);
  describe('reading', readingTests);
  describe('navigation', navigationTests);
  describe('comparing', comparingTests);
  describe('live updates', liveTests);
});
describe('runs that stopped early', stoppedTests);
describe('large runs', { tags: ['slow'] }, largeTests);
describe('from the command line', commandTests);
