import com.google.protobuf.CodedInputStream;
import com.google.protobuf.Timestamp;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Heartbeats to viewings in PostgreSQL with Kafka Streams, in two ways: "window" uses its session windows, and
 * "processor" keeps only the newest viewing in memory and trusts the order of arrival. Rows are written every 5 seconds,
 * not before offsets are committed, which is cheaper than the usual output topic and connector.
 */
public class Viewings {
    record Viewing(String names, long start) {}

    private static final long GAP_MILLIS = 15_000;
    private static Map<Viewing, Long> ends = new HashMap<>();

    public static void main(String[] arguments) throws Exception {
        var settings = new Properties();
        settings.put("bootstrap.servers", arguments[1]);
        settings.put("application.id", arguments[3]);
        settings.put("state.dir", arguments[5]);
        settings.put("commit.interval.ms", 5000);
        settings.put("statestore.cache.max.bytes", 256L << 20);
        settings.put("producer.batch.size", 1 << 18);
        var database = DriverManager.getConnection("jdbc:" + arguments[4].replace("postgres@", ""), "postgres", "");
        database.createStatement().execute("CREATE TABLE viewings (learner_id text, video_id text, start bigint,"
                + " \"end\" bigint, UNIQUE (learner_id, video_id, start))");

        var builder = new StreamsBuilder();
        var source = Consumed.with(Serdes.String(), Serdes.ByteArray());
        var beats = builder.stream(arguments[2], source.withTimestampExtractor((record, before) -> millis((byte[]) record.value())));
        if (arguments[0].equals("window")) {
            beats.groupByKey()
                    .windowedBy(SessionWindows.ofInactivityGapWithNoGrace(Duration.ofMillis(GAP_MILLIS)))
                    .count()
                    .toStream()
                    .filter((window, count) -> count != null)
                    .foreach((window, count) -> note(new Viewing(window.key(), window.window().start()), window.window().end()));
        } else {
            var store = Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore("newest"), Serdes.String(), Serdes.ByteBuffer());
            builder.addStateStore(store.withCachingEnabled());
            beats.process(Joiner::new, "newest");
        }
        new KafkaStreams(builder.build(), settings).start();
        while (true) {
            Thread.sleep(5000);
            write(database, take());
        }
    }

    static class Joiner implements Processor<String, byte[], Void, Void> {
        private KeyValueStore<String, ByteBuffer> newest;

        @Override
        public void init(ProcessorContext<Void, Void> context) {
            newest = context.getStateStore("newest");
        }

        @Override
        public void process(Record<String, byte[]> beat) {
            var span = newest.get(beat.key());
            long start = span != null && beat.timestamp() - span.getLong(8) <= GAP_MILLIS ? span.getLong(0) : beat.timestamp();
            newest.put(beat.key(), ByteBuffer.allocate(16).putLong(start).putLong(beat.timestamp()).flip());
            note(new Viewing(beat.key(), start), beat.timestamp());
        }
    }

    private static long millis(byte[] event) {
        try {
            var input = CodedInputStream.newInstance(event);
            for (int tag = input.readTag(); tag >> 3 != 4; tag = input.readTag()) {
                input.skipField(tag);
            }
            var time = Timestamp.parseFrom(input.readByteArray());
            return time.getSeconds() * 1000 + time.getNanos() / 1_000_000;
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static synchronized void note(Viewing viewing, long end) {
        ends.merge(viewing, end, Math::max);
    }

    private static synchronized Map<Viewing, Long> take() {
        var taken = ends;
        ends = new HashMap<>();
        return taken;
    }

    private static void write(Connection database, Map<Viewing, Long> rows) throws SQLException {
        try (var insert = database.prepareStatement("INSERT INTO viewings SELECT split_part(names, ' ', 1),"
                + " split_part(names, ' ', 2), start, finish FROM unnest(?, ?, ?) AS given (names, start, finish)"
                + " ON CONFLICT (learner_id, video_id, start) DO UPDATE SET \"end\" = excluded.\"end\"")) {
            insert.setObject(1, rows.keySet().stream().map(Viewing::names).toArray(String[]::new));
            insert.setObject(2, rows.keySet().stream().mapToLong(Viewing::start).toArray());
            insert.setObject(3, rows.values().stream().mapToLong(Long::longValue).toArray());
            insert.execute();
        }
    }
}
