//! Tables of text, as people, spreadsheets and instruments save them.

use std::io::Write;

use crate::{Desk, Ran};

fn sum_of(csv: impl AsRef<[u8]>) -> Ran {
    Desk::new().write("in.csv", csv).run("eval x+y --input in.csv", &[])
}

fn with_flags(file: &str, words: &str) -> Ran {
    Desk::new().write("in.csv", file).run(&format!("eval {words} --input in.csv"), &[])
}

fn values(file: &str, words: &str) -> String {
    Vec::from_iter(with_flags(file, words).fine().out.lines().skip(1)).join(" ")
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_result() {
    let files = [
        "x,y\n1.5,2\n3,4\n",
        "\u{feff}x,y\r\n1.5,2\r\n3,4",
        "x,y\r1.5,2\r3,4\r",
        "x;y\n1,5;2\n3;4\n",
        "y\tnote\tx\n2\ta, b\t1,5\n4\t\t3\n",
        " x , \"y\"\n\"1.5\",  2 \n 3, \"4\"\n",
        "Run 7, Monday\n\nx,y\n\n1.5,2\n,\n3,4\n,\n\n",
        "# made by hand\n# x y\n1.5e+00 2.0e+00\n# a remark, at last\n  3   4\n",
        "id,x,y\na,1.5,2\n# b,9,9\n# seen twice\nc,3,4\n",
        "x,y\n1.5,2\n#9,9\n3,4\n",
        "# x,y\n1.5e0,2\n3,4\n",
        "sep=;\nx;y;note;note\n1.5;2;\"two\nlines\";\n3;4;;\n",
    ];
    for file in files {
        assert_eq!(sum_of(file).fine().out, "expr1\n3.5\n7\n", "{file:?}");
    }
    assert_eq!(sum_of("x,y\n,1\nNA,1\nN/A,1\nnan,1\n-inf,1\n").fine().out, "expr1\nnan\nnan\nnan\nnan\n-inf\n");
    for file in ["x\n\"\"\n1\n", "x\r\n\"\"\r\n1\r\n\r\n"] {
        assert_eq!(Desk::new().write("in.csv", file).run("eval x --input in.csv", &[]).fine().out, "expr1\nnan\n1\n");
    }
}

#[test]
fn labels_booleans_and_names_from_the_flag() {
    assert_eq!(sum_of(b"caf\xe9,x,y\ncaf\xe9,True,FALSE\n").fine().out, "expr1\n1\n");
    Desk::new().write("in.txt", "1 000\n2 000\n").run("eval x --vars x --input in.txt", &[]).refused("name them all");
    Desk::new().write("in.csv", "x,X1\n1,2\n").run("eval x[1] --input in.csv", &[]).refused("one row of a column");
    let labelled = sum_of("colour,x,y\n#00ff00,1,2\n").fine();
    assert_eq!(labelled.out, "expr1\n3\n");
    for file in
        ["1.5,2\n3,4\n", "1,5;2\n3;4\n", "1.5 2\n3 4\n", "mass,speed,y\n1.5,2,0\n3,4,0\n", "# a b\n1.5 2\n3 4\n"]
    {
        let ran = Desk::new().write("in.txt", file).run("eval x0+x1 --vars x0,x1 --input in.txt", &[]);
        assert_eq!(ran.fine().out, "expr1\n3.5\n7\n", "{file:?}");
    }
}

#[test]
fn a_bad_file_gets_a_message_with_the_cause_and_the_place() {
    sum_of("x,y\r\n1,2\r\n\r\n3\r\n").refused("row 4 is ragged");
    sum_of("x,y,x\n1,2,3\n").refused("`x` is repeated, in columns 1 and 3");
    sum_of("x,y\n1,2\n3,four\n").refused("row 3, column `y`: `four` is not a number");
    sum_of(b"x,y\n1,2\xb0\n").refused("is not UTF-8");
    sum_of(b"x\0,\0y\0\n\0").refused("not UTF-8");
    sum_of("x,y,note\n1,2,\"open\n3,4,x\n").refused("never closed");
    sum_of("x;y\n1.234;2\n2,5;1\n").refused("one decimal mark");
    sum_of("x;y\n1.234;2,5\n").refused("decimals or thousands");
    sum_of("x,y\n\"1,234\",2\n").refused("decimals or thousands");
    sum_of("x;y;z\n1.000;2;2,5\n").refused("decimals or thousands");
    sum_of("x;y;z\n1,000;2;2.5\n").refused("decimals or thousands");
    sum_of("x;y\n1.234;2\n").refused("decimals or thousands");
    sum_of("1,2\n3,4\n").refused("add a header");
    sum_of("x,Y\n1,2\n").refused("did you mean `Y`?");
    sum_of("").refused("empty");
}

#[test]
fn what_stands_around_the_data_is_passed_over() {
    let settings = String::from_iter((0..3000).map(|number| format!("Setting {number},{number}\n")));
    let files = [
        "# y versus x\n# x y z\n1.5 2 0\n3 4 0\n",
        "# Columns: x y\n# x = 3\n1.5 2\n3 4\n",
        "% Model: rod\n% x    y\n1.5   2 # cold\n3   4 #warm, at last\n",
        "#x\ty\n#[s]\t[m]\n1.5\t2\n3\t4\n",
        &format!("\"Run 7\n{settings}x,y\n1.5,2\n3,4\n"),
        "x;y\ns;V\n[avg];[max]\n\n1,5;2\n3;4\n",
        "Title,,,\nPoints,2,,\n,,,\nx,y,,\n1.5,2,,\n3,4,,\n,,,\nEnd of data,,,\n",
        "x,y,\n1.5,2\n3,4\n-----\nElapsed,12.5\n",
        "x,y\n1.5,2, # a, b\n3,4,\nTotal,6\n",
        "id,x,y\nA,1.5,2\nB,3,4\nGrand total,4.5,6\nMean,2.25,3\n",
        "id,x,y\nMax,1.5,2\n7,3,4\n",
        "x,y,note\n1.5,2,7\n3,4,odd\n",
        "x y\n1,5 2,0\n3,0 4,0\n",
        "Data: x y\n1.5D+00 2.0d0\n3.0D+00 4.0D+00\n",
        "x|y\n1.5|2\n3|4\n",
    ];
    for file in files {
        assert_eq!(values(file, "x+y"), "3.5 7", "{file:?}");
    }
    for name in ["logger.dat", "scope.lvm", "potentiostat.dta"] {
        let file = std::fs::read_to_string(crate::project_file(&format!("tests/data/tables/{name}"))).unwrap();
        assert_eq!(values(&file, "x+y"), "3.5 7", "{name}");
    }
    for start in ["Points,2\nInterval,0.5\n", "Run 7\nDate,2024-03-01\nTime (s),U (V)\n", &settings] {
        assert_eq!(values(&format!("{start}1.5,2\n3,4\n--- end ---\n"), "y --vars x,y"), "2 4", "{start:.40}");
    }
    let note = sum_of("Run 7\n\nx,y\ns,V\n1,2\n# odd\n3,4\nEnd\n\n").fine().err;
    assert_eq!(note, "note: skipped lines 1 to 2, 4, 6 and 8 of the input, and took line 3 for the header\n");
    assert_eq!(sum_of("x,y\n1,2\n\n").fine().err, "");
}

#[test]
fn numbers_and_times_in_their_usual_spellings() {
    let cases = [
        ("x,y\n\"1,234\",0\n\"4,500.25\",0\n950.5,0\n", "1234 4500.25 950.5"),
        ("x;y\n4.500,25;0\n1.234;0\n1.000.000;0\n−1 234,5;0\n", "4500.25 1234 1000000 -1234.5"),
        ("x;y\n1,234;0\n", "1.234"),
        ("x,y\n#DIV/0!,0\nNULL,0\n--,0\n1,0\n", "nan nan nan 1"),
        ("x,y\n1970-01-02,0\n2024-03-01 10:00:00.5,0\n", "86400 1709287200.5"),
        ("x,y\n1970-01-01T00:01:00Z,0\n1970-01-01T01:00:00+01:00,0\n", "60 0"),
        ("x y\n0:00:01.5 0\n25:00:00 0\n", "1.5 90000"),
    ];
    for (file, expected) in cases {
        assert_eq!(values(file, "x"), expected, "{file:?}");
    }
    sum_of("x,y\n03/04/2024,1\n").refused("ambiguous");
    sum_of("x,y\n1.5,1\n2024-03-01,1\n").refused("another kind of value");
    sum_of("x,y\n2024-02-30,1\n").refused("not a number");
    sum_of("x,y\n\"1,23,4\",1\n").refused("not a number");
}

#[test]
fn an_ambiguous_file_names_its_line_and_the_flag_that_settles_it() {
    let cases = [
        ("x,tags\n\"1,234\",\"1,2\"\n", "x", "row 2", "--decimal .", "1234"),
        ("x;y\n1.234;2\n", "x", "row 2", "--decimal ,", "1234"),
        ("T,m\nm,kg\n1,2\n", "m", "lines 1 and 2", "--header 1", "2"),
        ("x,y\n1,2\n\ny,x\n3,4\n", "x", "lines 1 and 4", "--header 4", "4"),
        ("id,x\nA,1\n#B,2\nC,3\n", "x", "row 3", "--comment none", "1 2 3"),
        ("id,x\nA,1\nB,3\nMean,2\n", "x", "row 4", "--rows ..3", "1 3"),
        ("id,x\n1,1\n2,3\nSomme,4\n", "x", "row 4", "--rows ..3", "1 3"),
        ("id,x\nA,1\nB,2\nTotal,3\nC,4\n", "x", "row 4", "--rows ..3", "1 2"),
        ("x,y\n1,2\nbreak\n3,4\n", "x", "row 3", "--rows ..2", "1"),
        ("0,1\n0.5,0.25\n1.0,0.75\n", "y --vars x,y", "line 1", "--header 1", "0.25 0.75"),
    ];
    for (file, words, place, flag, expected) in cases {
        with_flags(file, words).refused(place);
        with_flags(file, words).refused(flag);
        assert_eq!(values(file, &format!("{words} {flag}")), expected, "{file:?}");
    }
    assert_eq!(values("x:y\n-999.0:1\n?:2\n3:4\n5:6\n", "x --delimiter : --na -999 --na ? --rows 2..4"), "nan nan 3");
    assert_eq!(values("x,y\n1,2\n\ny,x\n3,4\n5,6\n", "x --rows 6.."), "6");
    with_flags("# Columns: t v\n1 8 0.5\n", "v").refused("no line above names their 3 columns");
    with_flags("Run 7\nt,v\n1,8\n", "y").refused("no column `y`; line 2 was taken for the header, and has t, v");
}

#[test]
fn encodings_and_other_formats() {
    let text = "x\ty\r\n1.5\t2\r\n3\t4\r\n";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(text.as_bytes()).unwrap();
    let (gzip, marked) = (gzip.finish().unwrap(), format!("\u{feff}{text}"));
    let utf16 = [u16::to_le_bytes, u16::to_be_bytes].map(|bytes| Vec::from_iter(marked.encode_utf16().flat_map(bytes)));
    for file in utf16.iter().chain([&gzip]) {
        assert_eq!(sum_of(file).fine().out, "expr1\n3.5\n7\n");
    }
    assert_eq!(sum_of(&gzip[..gzip.len() - 6]).status, 2);
    sum_of("PAR1....").refused("a Parquet file");
    Desk::new().run("eval x --input book.xlsx", &[]).refused("export it as CSV");
    sum_of("words\n".repeat(20_001) + "x,y\n1,2\n").refused("within the limit");
    assert_eq!(values(&("words\n".repeat(20_001) + "x,y\n1,2\n"), "y --header 20002"), "2");
}

#[test]
fn our_own_results_are_an_equation_file() {
    let desk = Desk::new();
    desk.write("d.csv", "x,y\n1,3\n2,5.1\n3,6.9\n").write("m.txt", "line = 2*x + 1.5\nray = -2*x\n");
    for command in ["fit", "score"] {
        desk.run(&format!("{command} --file m.txt --input d.csv --target y --csv out.csv"), &[]).fine();
        assert!(desk.run("eval --file out.csv --input d.csv", &[]).fine().out.starts_with("line,ray\n"));
    }
}

#[test]
fn random_text_gives_columns_or_an_error() {
    let parts =
        ["x", "y", "1", "2.5", ",", ",", ";", "\t", " ", "\n", "\n", "\r", "\"", "#", "%", "-", "Total", "é", ":", "e"];
    let read = |seed: u64| {
        let part = |index| parts[crate::support::random_bits(seed << 8 | index) as usize % parts.len()];
        let text =
            ["", "x,y\n", "x y\n1 2\n"][seed as usize % 3].to_owned() + &String::from_iter((0..seed % 40).map(part));
        exprbench::cli::hosted::read_table(text.into(), !seed.is_multiple_of(4)).ok()
    };
    let tables = Vec::from_iter((0..5000).filter_map(read));
    assert!(tables.len() > 100 && tables.iter().all(|columns| columns[0].len() == columns[1].len()));
}
