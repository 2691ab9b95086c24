(* In the order of the C API's codes. *)
type t = Strided | Sparse_coo | Sparse_csr | Sparse_csc | Sparse_bsr | Sparse_bsc | Jagged
