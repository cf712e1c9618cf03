"""Events as Parquet files, in a folder or a bucket that many collectors share."""
