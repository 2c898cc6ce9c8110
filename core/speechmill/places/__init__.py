"""Read and write files on a disk, in S3 and on the web, with faults as JobErrors."""
