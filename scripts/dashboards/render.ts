import type { DashboardBuilder } from '@grafana/grafana-foundation-sdk/dashboard';
import { chain } from './chain.js';
import { overview } from './overview.js';

/** The text of each file in grafana/dashboards, by its name. */
export const DASHBOARD_FILES = { 'overview.json': render(overview), 'chain.json': render(chain) };

function render(builder: DashboardBuilder): string {
  const dashboard = builder.build();
  // The SDK gives panels no id, and Grafana's links to a panel need one.
  const panels = dashboard.panels?.map((panel, index) => ({ ...panel, id: index + 1 }));
  // The SDK also puts every link in a menu, where the link to the other dashboard would be hard to find.
  const links = dashboard.links?.map((link) => ({ ...link, placement: undefined }));
  return `${JSON.stringify({ ...dashboard, links, panels }, null, 2)}\n`;
}
