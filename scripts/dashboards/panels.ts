import * as bargauge from '@grafana/grafana-foundation-sdk/bargauge';
import type { Builder } from '@grafana/grafana-foundation-sdk/cog';
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import { DataqueryBuilder } from '@grafana/grafana-foundation-sdk/prometheus';
import * as stat from '@grafana/grafana-foundation-sdk/stat';
import * as table from '@grafana/grafana-foundation-sdk/table';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';
import { type Dimension, label, seriesName, type Window } from './promql.js';

const PROMETHEUS = { type: 'prometheus', uid: 'prometheus' };
const JAEGER = { type: 'jaeger', uid: 'jaeger' };
/** Where the user's browser, not Grafana's container, finds Jaeger. */
const JAEGER_UI = 'http://localhost:16686';

interface Spec {
  title: string;
  description: string;
  unit: 'short' | 's' | 'percentunit' | 'currencyUSD';
  /** In grid columns, out of 24. */
  width?: number;
  /** PromQL by legend. */
  queries(window: Window): Record<string, string>;
}

export const legend = (...dimensions: Dimension[]) => dimensions.map((name) => `{{${label(name)}}}`).join(' · ');

const palette = () => new dashboard.FieldColorBuilder().mode(dashboard.FieldColorModeId.PaletteClassic);
const lastValue = () => new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']);

function fill<Panel extends stat.PanelBuilder | bargauge.PanelBuilder | timeseries.PanelBuilder>(
  panel: Panel,
  { title, description, unit, width = 8, queries }: Spec,
  window: Window,
): Panel {
  const targets = Object.entries(queries(window)).map(([name, expr], index) => {
    const query = new DataqueryBuilder()
      .refId(String.fromCharCode(65 + index))
      .expr(expr)
      .legendFormat(name);
    return window === '$__range' ? query.instant() : query.range();
  });
  panel.title(title).description(description).unit(unit).min(0).span(width).height(8);
  panel.datasource(PROMETHEUS).targets(targets).colorScheme(palette()).noValue('None');
  // One short run costs a fraction of a cent.
  if (unit === 'currencyUSD') panel.decimals(5);
  return panel;
}

/** Numbers for the whole time range. */
export const figure = (spec: Spec) =>
  fill(new stat.PanelBuilder(), { width: 4, ...spec }, '$__range')
    .height(4)
    .graphMode(common.BigValueGraphMode.None)
    .reduceOptions(lastValue());

/** A named bar for each series, for the whole time range. */
export function ranking(spec: Spec) {
  // Grafana leaves a lone bar without a name, unless the panel sets one.
  const [name = ''] = Object.keys(spec.queries('$__range'));
  return fill(new bargauge.PanelBuilder(), spec, '$__range')
    .displayName(name.replace(/{{(\w+)}}/, (_, labelName) => `\${__field.labels.${labelName}}`))
    .orientation(common.VizOrientation.Horizontal)
    .displayMode(common.BarGaugeDisplayMode.Basic)
    .reduceOptions(lastValue());
}

const graph = (spec: Spec, legendValues: string[]) =>
  fill(new timeseries.PanelBuilder(), spec, '$__interval')
    .interval('15s')
    .maxDataPoints(120)
    .tooltip(new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi))
    .legend(
      new common.VizLegendOptionsBuilder()
        .showLegend(true)
        .displayMode(common.LegendDisplayMode.List)
        .placement(common.LegendPlacement.Bottom)
        .calcs(legendValues),
    );

/** Amounts over time, as stacked bars that add up to the total. */
export const bars = (spec: Spec) =>
  graph(spec, spec.unit === 'percentunit' ? [] : ['sum'])
    .drawStyle(common.GraphDrawStyle.Bars)
    .fillOpacity(80)
    .showPoints(common.VisibilityMode.Never)
    .stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal));

/** Levels over time. Points are drawn too, because a script that ran once has only one point and so no line. */
export const lines = (spec: Spec) => graph(spec, []).showPoints(common.VisibilityMode.Always).spanNulls(true);

/** Jaeger searches one service at a time, so the panel repeats for each selected service. */
export function traces(title: string, description: string, search: { tags?: string; minDuration?: string }) {
  const query = { refId: 'A', queryType: 'search', service: '$service', limit: 20, ...search };
  const link = { title: 'Open in Jaeger', url: `${JAEGER_UI}/trace/\${__value.raw}`, targetBlank: true };
  return new table.PanelBuilder()
    .title(`${title}: $service`)
    .description(description)
    .span(24)
    .height(8)
    .repeat('service')
    .repeatDirection('h')
    .maxPerRow(2)
    .datasource(JAEGER)
    .withTarget({ build: () => ({ ...query, _implementsDataqueryVariant() {} }) })
    .overrideByName('traceID', [{ id: 'links', value: [link] }])
    .overrideByName('duration', [{ id: 'unit', value: 'µs' }]);
}

function variable(name: string, title: string, labelName: string, matchers = '') {
  return new dashboard.QueryVariableBuilder(name)
    .label(title)
    .datasource(PROMETHEUS)
    .query(`label_values(${seriesName('callDuration')}${matchers}, ${labelName})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc)
    .multi(true)
    .includeAll(true)
    .allValue('.*')
    .current({ text: 'All', value: '$__all' });
}

export function board(name: string, rows: Record<string, Builder<dashboard.Panel>[]>): dashboard.DashboardBuilder {
  const ofService = '{job=~"$service"}';
  const others = new dashboard.DashboardLinkBuilder('spanchain').type(dashboard.DashboardLinkType.Dashboards);
  const builder = new dashboard.DashboardBuilder(`spanchain: ${name}`)
    .uid(`spanchain-${name.toLowerCase()}`)
    .tags(['spanchain'])
    .time({ from: 'now-15m', to: 'now' })
    .refresh('10s')
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .link(others.tags(['spanchain']).includeVars(true).keepTime(true))
    .withVariable(variable('service', 'Service', 'job'))
    .withVariable(variable('agent', 'Agent', label('agent'), ofService))
    .withVariable(variable('model', 'Model', label('requestModel'), ofService));
  for (const [title, panels] of Object.entries(rows)) {
    builder.withRow(new dashboard.RowBuilder(title));
    for (const panel of panels) builder.withPanel(panel);
  }
  return builder;
}
