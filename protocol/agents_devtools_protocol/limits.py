"""The main limits of size and time. docs/limits.md explains them to users."""

MIB = 1024 * 1024

# What the collector accepts. An event has room for a long prompt with an image.
BODY_BYTES = 16 * MIB
OTLP_BODY_BYTES = 64 * MIB
ARRIVING_BYTES = 160 * MIB  # all bodies that are being received at one time
BATCH_EVENTS = 5_000
EVENT_BYTES = 8 * MIB
HISTORY_BYTES = 128 * MIB  # what a span's input, request, output and reply may add to that
REQUEST_BYTES = HISTORY_BYTES * 15 // 16  # leaves room for the rest of its span
OPENING_MESSAGES = 2  # a cut history keeps this many first messages: instructions and task
REPLY_BYTES = 64 * MIB  # how much of a reply is read
NESTING = 200
SILENT_SENDER_SECONDS = 30  # how long a request's body may stall

# The packed vectors of one process's embeddings. Queries have more room, which indexing cannot use.
VECTOR_BYTES, QUERY_VECTOR_BYTES = 64 * MIB, 8 * MIB
EMBEDDED_QUERY_BYTES = 1_000  # a query is a request with one text, and no longer than this

# What the client keeps of one value.
VALUE_ITEMS = 10_000
VALUE_DEPTH = 32
VALUE_CHARACTERS = 6_000_000
HISTORY_ITEMS = 250_000  # of a value that holds messages
HISTORY_CHARACTERS = 120_000_000

# The client's queue. Its batches also fit the TypeScript collector's 5 MiB.
CLIENT_QUEUE_BYTES = 64 * MIB
CLIENT_BATCH_BYTES = 1 * MIB
CLIENT_BURST_BYTES = 512 * MIB  # the queue's room for large events, while the collector answers
CLIENT_SILENCE_SECONDS = 0.7  # with the steps before and after it, an exit takes at most 0.8 s
CLIENT_DELIVERY_SECONDS = 60  # how long an exit waits for a collector that is taking events
RETURN_SECONDS = 8  # after a restart, how long a client with open work has to reconnect

DELTA_SECONDS = 0.1  # how long the chunks of a model's stream are gathered into one delta

# What is remembered of model calls, to find their conversations.
INFERENCE_BYTES = 32 * MIB

# The live stream.
RING_EVENTS = 50_000
RING_BYTES = 64 * MIB

# Without --record: how much is kept, and how much may wait for the index.
UNRECORDED_BYTES = 1024 * MIB
WAITING_BYTES = 32 * MIB  # the part of that which waits in memory, and not in a temporary file
KEPT_DAYS, KEPT_BYTES = 30, 5 * 1024 * MIB  # of the sessions that are kept, unless the user says

# The index, and users' SQL on it.
INDEX_MEMORY_BYTES = 512 * MIB
FOLLOWING_MEMORY_BYTES = 256 * MIB  # the same for a page of logs, whose readers take memory too
QUERY_SECONDS = 30
QUERY_ROWS = 100_000
QUERY_BYTES = 64 * MIB
STALE_SECONDS = 3  # how old the views may be that the page reads without waiting
LOAD_PATIENCE_SECONDS = 5  # how long a load may lack memory or disk before that is reported

# --archive and --forward.
FORWARD_TRIES = 7
SHIPPING_EXIT_SECONDS = 10

# Files dropped into the page, and replays of them, that stay open at once.
OPEN_DATASETS = 8

# `--break`: the pauses that are shown at once, the tries of one, and those of one command.
PAUSES, TRIES, TRIES_AT_ONCE = 50, 100, 10

# How much of one session's prompts and errors a search of the history looks in.
SEARCHED_RUNS, SEARCHED_CHARACTERS = 2_000, 500_000
LISTED_IN_USE_BYTES = 16 * MIB  # a longer session has no figures in a list until it has ended

# One JSON document in a file: a line, or a pretty-printed object.
DOCUMENT_BYTES = 256 * MIB

# A gzip file may expand to this many times its size, and to this size whatever its own.
GZIP_RATIO = 250
GZIP_FREE_BYTES = 64 * MIB
