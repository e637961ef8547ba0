"""Numbers from papers, and parameters fitted to published data. Each file names its source."""
