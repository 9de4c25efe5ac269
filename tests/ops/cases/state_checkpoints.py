"""Saving, merging and restoring. Both sides write the same bytes, so each reads the other's."""

from harness import (
    ALL,
    array,
    bf16,
    case,
    const,
    f32,
    i32,
    program,
    rand,
    string,
    u8,
    u32,
    u64,
    unknown,
)

NEWER = [bf16, u32, u64]  # Than the first format.

case("ShardedFilename", "dir/model", 3, 12, feed="all")
case("ShardedFilename", "", -1, 1234567)
case("ShardedFilename", ["a"], 0, 1, fails=True)
case("ShardedFilename", "a", [0], 1, fails=True)
case("ShardedFilespec", "dir/model", 12)
case("ShardedFilespec", "a", [1], fails=True)


def save(g, prefix, *items):
    names, slices, tensors = zip(*items, strict=True)
    return g.SaveV2(prefix, list(names), list(slices), tensors)


def restore(g, prefix, name, part="", dtype=f32):
    return g.RestoreV2(prefix, [name], [part], dtypes=[dtype])


@program([(t, shape) for t in ALL for shape in [(), (0, 2), (3, 5)]])
def restores_what_was_saved(g, t, shape):
    g.run(save(g, "ckpt", ("b", "", rand(shape, t)), ("a", "", rand(7))))
    g.compare_file("ckpt.data-00000-of-00001")
    g.compare_file("ckpt.index")
    g.run(g.RestoreV2("ckpt", ["a", "b"], ["", ""], dtypes=[f32, t]), exact=True)


@program
def large_values_and_new_folders(g):
    long_strings = array(["x" * 300, "", "y" * 20000], string)
    g.run(save(g, "new/ckpt", ("w", "", rand(150001)), ("s", "", long_strings)))
    g.run(restore(g, "new/ckpt", "w"), restore(g, "new/ckpt", "s", dtype=string), exact=True)


@program([f32, u8])
def restores_slices_of_a_whole(g, t):
    g.run(save(g, "ckpt", ("w", "", rand((4, 5, 2), t))))
    for part in ("4 5 2 -:-:-", "4 5 2 1,2:-:-", "4 5 2 -:3,2:1,1", "4 5 2 0,4:0,5:0,2"):
        g.run(g.RestoreV2("ckpt", ["w"], const([part]), dtypes=[t]))


@program([f32, u8])
def merges_slices_from_two_shards(g, t):
    g.run(save(g, "one/part", ("w", "100 3 0,70:-", rand((70, 3), t)), ("a", "", rand(2))))
    g.run(
        save(
            g,
            "two/part",
            ("w", "100 3 70,30:0,1", rand((30, 1), t)),
            ("w", "100 3 70,30:1,2", rand((30, 2), t)),
        )
    )
    g.run(restore(g, "one/part", "w", dtype=t), fails=True)
    g.run(g.MergeV2Checkpoints(["one/part", "two/part"], "ckpt"))
    for name in ("index", "data-00000-of-00002", "data-00001-of-00002"):
        g.compare_file("ckpt." + name)
    for part in ("", "100 3 0,70:-", "100 3 68,4:0,2"):
        g.run(restore(g, "ckpt", "w", part, t), restore(g, "ckpt", "a"))
    g.run(restore(g, "one/part", "a"), fails=True)


@program
def merges_that_fail(g):
    g.run(save(g, "one", ("a", "", rand(2))), save(g, "two", ("a", "", rand(2))))
    g.run(g.MergeV2Checkpoints(["one", "two"], "ckpt"), fails=True)
    g.run(g.MergeV2Checkpoints(["one", "absent"], "ckpt"), fails=True)
    g.run(g.MergeV2Checkpoints(["absent"], "ckpt", allow_missing_files=True), fails=True)
    g.run(g.MergeV2Checkpoints(["one", "absent"], "ckpt", allow_missing_files=True))
    g.run(restore(g, "ckpt", "a"))


@program
def saves_that_fail(g):
    g.run(save(g, "ckpt", ("a", "", rand(2)), ("a", "", rand(2))), fails=True)
    g.run(save(g, "ckpt", ("a", "4 0,3", rand(2))), fails=True)
    g.run(save(g, "ckpt", ("a", "nonsense", rand(2))), fails=True)
    g.run(g.SaveV2("ckpt", unknown(["a", "b"]), [""], (rand(2),)), fails=True)
    g.run(save(g, "ckpt", ("", "", rand(2))), nonsense=True)
    g.run(save(g, "nowhere://bucket/ckpt", ("a", "", rand(2))), fails=True)
    g.SaveV2("ckpt", ["a", "b"], ["", ""], (rand(2),), fails=True)


@program
def restores_that_fail(g):
    g.run(restore(g, "ckpt", "w"), fails=True)
    g.run(save(g, "ckpt", ("w", "", rand((4, 5)))))
    g.run(restore(g, "ckpt", "absent"), fails=True)
    g.run(restore(g, "ckpt", "w", dtype=i32), fails=True)
    g.run(restore(g, "ckpt.data-00000-of-00001", "w"), fails=True)
    for part in ("4 6 -:-", "4 5 3,2:-", "4 5 -", "4 5 0,0:-", "4 5 a,b:-", "-:-", "x 5 -:-"):
        g.run(restore(g, "ckpt", "w", part), fails=True)
    g.run(g.RestoreV2("ckpt", unknown(["w", "w"]), unknown(["", ""]), dtypes=[f32]), fails=True)


@program(
    [("ckpt.data-00000-of-00001", size) for size in (0, 79, 80)]
    + [("ckpt.index", size) for size in (0, 47, 200)]
)
def damaged_files(g, name, size):
    g.run(save(g, "ckpt", ("w", "", rand((4, 5)))))
    g.write(name, b"\x01" * size)
    g.run(restore(g, "ckpt", "w"), fails=True)


@program
def the_first_ops_find_no_file(g):
    g.run(g.Restore("absent", "w", dt=f32), fails=True)
    g.run(g.RestoreSlice("absent-*", "w", const("4 0,2"), dt=f32), fails=True)


@program
def many_names_share_prefixes(g):
    g.run(save(g, "ckpt", *((f"layer{i}/kernel", "", rand(1)) for i in range(40))))
    g.compare_file("ckpt.index")
    g.run(restore(g, "ckpt", "layer39/kernel"))


@program([(t, shape) for t in ALL if t not in NEWER for shape in [(), (3, 5)]])
def first_format_round_trips(g, t, shape):
    g.run(g.Save("ckpt", ["b", "a"], (rand(shape, t), rand(7))))
    g.compare_file("ckpt")
    g.run(g.Restore("ckpt", "b", dt=t), restore(g, "ckpt", "a"), exact=True)


@program(NEWER)
def first_format_lacks_dtypes(g, t):
    g.run(g.Save("ckpt", ["a"], (rand(2, t),)), fails=True)


@program
def first_format_in_shards(g):
    g.run(g.SaveSlices("ckpt-0", ["w"], ["9000 2 0,8500:-"], (rand((8500, 2)),)))
    g.run(g.RestoreSlice("ckpt-?", "w", "9000 2 8499,2:-", dt=f32), fails=True)
    g.run(g.SaveSlices("ckpt-1", ["w", "a"], ["9000 2 8500,500:-", ""], (rand((500, 2)), rand(1))))
    g.compare_file("ckpt-1")
    g.run(
        g.Restore("ckpt-?", "w", dt=f32), g.RestoreSlice("ckpt-?", "w", "9000 2 8499,2:1,1", dt=f32)
    )
    g.run(g.Restore("ckpt-?", "absent", dt=f32), fails=True)
    g.run(g.Restore("ckpt-?", "a", dt=i32), fails=True)
    g.run(g.RestoreSlice("ckpt-?", "w", "9000 3 -:-", dt=f32), fails=True)
    g.write("ckpt-1", b"\x01" * 100)
    g.run(g.Restore("ckpt-?", "w", dt=f32), fails=True)
