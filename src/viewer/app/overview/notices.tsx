import { connection, shown } from '../state/runs.js';
import { view } from '../state/selection.js';

export function Notices() {
  const { stoppedEarly, warning, notices = [] } = (view.value !== 'compare' && shown.value.run?.overview) || {};
  return (
    <div id="notices" role="status">
      {connection.value === 'lost' && (
        <p class="alert red">
          <b>The connection to the viewer is lost.</b> This is what had arrived. The page will catch up when the viewer
          is back.
        </p>
      )}
      {warning && (
        <p id="warning" class="alert yellow">
          {stoppedEarly && <b>Stopped early. </b>}
          {warning}
        </p>
      )}
      {notices.map((notice) => (
        <p key={notice} class="alert dim">
          {notice}
        </p>
      ))}
    </div>
  );
}

export const EmptyState = () => (
  <section id="empty">
    <h2>Waiting for the first trace</h2>
    <p>If your app is already running, make it call a model.</p>
    <p>To start a Node app together with a viewer:</p>
    <pre>npx spanchain run --ui -- node app.js</pre>
    <p>To send traces here from any app that uses OpenTelemetry:</p>
    <pre>OTEL_EXPORTER_OTLP_ENDPOINT={location.origin}</pre>
  </section>
);
