import itertools

import numpy as np
import pytest
from support import touch

from data_pipeline.errors import InputError
from data_pipeline.sources import list_photos
from data_pipeline.sources.listing import Pair, SourceConfig, Target


def listed(source, root, **options):
    photos = list_photos(SourceConfig(source=source, input=str(root), **options)).photos
    return {photo.path.name: photo for photo in photos}


def test_multipie_settings(tmp_path):
    shots = itertools.product(
        ["001", "160", "201", "300"], "12", "12", ["051", "110", "081"], "067"
    )
    touch(
        tmp_path,
        *(
            f"session0{s}/multiview/{p}/0{r}/{c[:2]}_{c[2]}/{p}_0{s}_0{r}_{c}_0{i}.png"
            for p, s, r, c, i in shots
        ),
        "session01/highres/001/001_01.jpg",
    )
    two, one = listed("multipie", tmp_path), listed("multipie", tmp_path, protocol="setting1")
    assert (len(two), len(one)) == (4 * 2 * 2 * 3, 3 * 2 * 3)
    assert {x.subject for x in two.values() if x.split == "train"} == {"001", "160"}
    assert {x.subject for x in one.values() if x.split == "test"} == {"160", "201"}
    assert [n for n, x in two.items() if x.gallery and x.subject == "201"] == [
        "201_01_01_051_06.png"
    ]
    dark, its_target = two["001_02_01_110_00.png"], two["001_02_01_051_00.png"]
    assert (dark.yaw, dark.capture, its_target.target) == (-90, its_target.capture, Target.YES)
    assert [path.stem[-2:] for path in dark.burst] == ["07", "06", "00"]


def test_multipie_crops_take_only_their_own_landmarks(tmp_path):
    touch(tmp_path, "FS/001_01_01_010_08_cropped.png", "FS_t5pt/001_01_01_010_trans.5pt")
    touch(tmp_path, "002/002_01_01_010_07_crop_128.png", "FS_t5pt/002_01_01_010_trans.5pt")
    authors, other = listed("multipie", tmp_path).values()
    assert (authors.landmarks.name, authors.aligned) == ("001_01_01_010_trans.5pt", True)
    assert (other.landmarks, other.aligned, other.yaw) == (None, False, 75)


def test_feret(tmp_path):
    names = ["fa_a.ppm.bz2", "fa_a.ppm", "hl.ppm.bz2", "pr.png"]
    touch(tmp_path, *(f"dvd1/data/images/00001/00001_930831_{name}" for name in names))
    touch(tmp_path, "dvd1/data/smaller/00001/00001_930831_ql.ppm.bz2", "gray_feret_cd1/a.tif")
    (truths := tmp_path / "dvd1/data/ground_truths/name_value/00001").mkdir(parents=True)
    (truths / "00001.txt").write_text("gender=Male\n")
    (truths / "00001_930831_fa_a.txt").write_text(
        "yaw=0\nleft_eye_coordinates=326 332\nright_eye_coordinates=202 334\n"
        "nose_coordinates=268 404\nmouth_coordinates=266 468\n"
    )
    listing = list_photos(SourceConfig(source="feret", input=str(tmp_path)))
    assert ([photo.yaw for photo in listing.photos], listing.skipped) == ([0, -67.5, 90], [])
    assert listing.photos[0].landmarks[:, 0].tolist() == [202, 326, 268, 266, 266]
    assert listing.photos[1].gender == "male"


def test_caspeal(tmp_path):
    name = "FY_000007_IEU+00_{}_EN_A0_D0_T0_BB_M0_R1_S0.tif".format
    touch(
        tmp_path,
        *(f"POSE/000007/{name(x)}" for x in ("PM+00", "PM-45", "PU+00")),
        f"FRONTAL/{name('PM+00')}",
    )
    photos = list_photos(SourceConfig(source="caspeal", input=str(tmp_path))).photos
    assert [(x.yaw, x.target) for x in photos] == [
        (0, Target.YES),
        (-45, Target.NO),
        (0, Target.NO),
    ]
    assert (photos[0].subject, photos[0].gender) == ("000007", "female")


def test_pointing04_pans_the_other_way(tmp_path):
    touch(
        tmp_path,
        "Person09/person09146+0+0.jpg",
        "Person09/personne09249-15+45.jpg",
        "person09101-60-90.jpg",
    )
    photos = listed("pointing04", tmp_path).values()
    assert [(x.yaw, x.capture, x.split) for x in photos] == [(0, "1", "test"), (-45, "2", "test")]


def test_london(tmp_path):
    touch(tmp_path, "a/005_01.jpg", "b/009_08.jpg", "c/001_10.jpg")
    (tmp_path / "london_faces_info.csv").write_text("face_id,face_gender\n5,male\n")
    assert [(x.split, x.yaw, x.capture, x.gender) for x in listed("london", tmp_path).values()] == [
        ("train", 90, "smiling", ""),
        ("test", -90, "neutral", "male"),
        ("validation", 0, "smiling", ""),
    ]


@pytest.mark.parametrize(
    "names",
    [
        {"anna/IMG_1.jpg": "anna", "anna/x.jpg": "anna", "Ben B/IMG_2.JPG": "ben b"},
        {"anna/2024_1.jpg": "anna", "anna/2025_1.jpg": "anna", "ben/2024_2.jpg": "ben"},
        {"all/anna/may/1.jpg": "anna", "all/anna/june/2.jpg": "anna", "all/ben/3.jpg": "ben"},
        {"anna_1.jpg": "anna", "Anna-2.jpg": "anna", "mary_jo (3).jpg": "mary_jo"},
        {
            "part1/1-01.jpg": "1",
            "part1/2-01.jpg": "2",
            "part2/51-01.jpg": "51",
            "part2/52-14.jpg": "52",
        },
        {"frontal/anna.jpg": "anna", "profile/Anna.png": "anna", "left profile/ben_2.jpg": "ben"},
        {"front/anna/1.jpg": "anna", "side/anna/2.jpg": "anna", "side/ben/3.jpg": "ben"},
        {"Dev/1.jpg": "dev", "Val/2.jpg": "val"},
        {"001.jpg": "001", "001/a.jpg": "001", "002.jpg": "002", "002/b.jpg": "002"},
    ],
)
def test_folder_layouts(tmp_path, names):
    touch(tmp_path, *names)
    photos = listed("folder", tmp_path).values()
    assert {str(x.path.relative_to(tmp_path)): x.subject for x in photos} == names


def test_people_are_split_whole(tmp_path):
    touch(tmp_path, *(f"{person}-{n}.jpg" for person in range(40) for n in range(2)))
    people = {(x.subject, x.split) for x in listed("folder", tmp_path).values()}
    assert np.unique([split for _, split in people], return_counts=True)[1].tolist() == [4, 32, 4]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("path,subject,yaw\nz/é.jpg,Zoë,-22.5\n", "utf-8"),
        ("path,subject,yaw\r\nz\\é.jpg,ZOË ,-22.5\r\n,,\r\n", "utf-8-sig"),
        ('My photos\n\nSubject; File Name;Yaw (deg);\n"Zoë";z/é.jpg;-22,5;\n', "cp1252"),
        ("path\tperson\tyaw\nz/é.jpg\tZoë\t\u221222.5°\npath\tperson\tyaw\n", "utf-16"),
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    (photo,) = listed("csv", tmp_path / "a.csv").values()
    assert (photo.path, photo.subject, photo.yaw) == (tmp_path / "z/é.jpg", "zoë", -22.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,name\na.jpg,x", "needs a header line"),
        ("path,subject,yaw\na.jpg,x,left", "line 2: 'left' is not a number"),
        ("path,subject,yaw\na.jpg,x,22,5", "line 2: more cells"),
        ("path,subject,yaw\na.jpg,x,315", "line 2: yaw 315"),
        ("path;subject;landmarks\na.jpg;x;1.389" + " 40" * 9, "line 2: the point in '1.389'"),
        ("path;subject;nose_x\na.jpg;x;4", "line 2: the landmarks lack"),
        ("path,subject,split\na.jpg,x,train\nb.jpg,X,test", "person x is in two splits"),
        ('path,subject\na.jpg,x\nb.jpg,"y\nc.jpg,z', "line 3: a quote"),
        ('path,subject,note\na.jpg,x,"5 tall\nb.jpg,y,"\nc.jpg,z,', "line 2: a quote"),
        pytest.param(
            'path,subject\na.jpg,"x\n' + "b.jpg,y\n" * 20_000, "line 2: a quote", id="long"
        ),
        ("path,subject,yaw\na.jpg,x,0\nb.jpg,x,-1.57", "look like radians"),
        ("path,subject,partition\na.jpg,x,2", "Column partition is read as split"),
        ("path,subject,is_test\na.jpg,x,1", "Column is_test is read as split"),
        ("path,subject,pose\na.jpg,x,left", "Column pose is read as yaw"),
        ("path,subject,pose,angle\na.jpg,x,4,45", "angle and pose may each be the yaw"),
        ("path,file,subject\na.jpg,b.jpg,x", "two columns that mean path"),
        ("path,subject\na.jpg,x\na.jpg,y", "line 3: a.jpg already has another subject"),
    ],
)
def test_csv_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        listed("csv", tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("set,pose", "test,45"),
        ("Partition,Yaw angle,pitch angle", "Testing,45,10"),
        ("usage,yaw (rad)", "test,0.7853982"),
        ("split,set,yaw,pose", "test,studio,45,left"),
        ("split,yaw,note", 'test,45,"two\nlines"'),
    ],
)
def test_csv_columns_under_other_names(tmp_path, header, cells):
    (tmp_path / "a.csv").write_text(f"path,subject,{header}\n~anna.jpg,x,{cells}")
    (photo,) = listed("csv", tmp_path / "a.csv").values()
    assert (photo.path, photo.split, photo.yaw) == (
        tmp_path / "~anna.jpg",
        "test",
        pytest.approx(45),
    )


def test_a_tables_landmarks_come_before_a_file_beside_the_photo(tmp_path):
    touch(tmp_path, "a.5pt", "b.5pt")
    (tmp_path / "a.csv").write_text("path,subject,landmarks\na.jpg,x," + "7 " * 10 + "\nb.jpg,x,")
    first, second = listed("csv", tmp_path / "a.csv").values()
    assert (first.landmarks.tolist(), second.landmarks) == ([[7, 7]] * 5, tmp_path / "b.5pt")


@pytest.mark.parametrize(
    "name",
    [
        "IMG_000{}",
        "DSC_{}",
        "PXL_20240101_10000{}",
        "2024010{}_120000",
        "holiday_00{}",
        "DCIM/100CANON/IMG_{}",
    ],
)
def test_a_cameras_file_names_are_not_a_person(tmp_path, name):
    touch(tmp_path, *(name.format(number) + ".jpg" for number in (1, 2, 3)))
    with pytest.raises(InputError, match="does not say who it is"):
        listed("folder", tmp_path)


def test_split_folders_at_any_depth(tmp_path):
    touch(tmp_path, "set/Training/anna/1.jpg", "set/valid/ben/2.jpg", "set/testing/carl/3.jpg")
    splits = {x.subject: x.split for x in listed("folder", tmp_path).values()}
    assert splits == {"anna": "train", "ben": "validation", "carl": "test"}


@pytest.mark.parametrize(("stem", "prefix"), [("Pair_list", "../"), ("image_list", "")])
def test_cfp(tmp_path, stem, prefix):
    frontals = [f"Data/Images/{x}/frontal/0{n}.jpg" for x in (400, 401, 402) for n in (1, 2)]
    profiles = [f"Data/Images/{x}/profile/01.jpg" for x in (400, 401, 402)]
    touch(tmp_path, *frontals, *profiles[:2], "Protocol/Split/FP/09/same.txt")
    for view, names in (("F", frontals), ("P", profiles)):
        lines = (f"{number} {prefix}{name}\r\n" for number, name in enumerate(names, 1))
        (tmp_path / f"Protocol/{stem}_{view}.txt").write_text("".join(lines))
    (tmp_path / "Protocol/Split/FP/09/same.txt").write_text("4,2\n5,3\n")
    (tmp_path / "Protocol/Split/FP/09/diff.txt").write_text("6,2\n")
    listing = list_photos(SourceConfig(source="cfp", input=str(tmp_path)))
    assert {x.subject: x.split for x in listing.photos} == {
        "400": "validation",
        "401": "test",
        "402": "test",
    }
    assert [x.name for x in listing.photos if x.gallery][0] == "400/frontal/01.jpg"
    assert listing.pairs == [
        Pair("CFP-FP", 9, "test", "401/frontal/02.jpg", "401/profile/01.jpg", True),
        Pair("CFP-FP", 9, "test", "402/frontal/02.jpg", "401/profile/01.jpg", False),
    ]


def test_lfw(tmp_path):
    a1, a2, b1 = "Ann_A/Ann_A_0001.jpg", "Ann_A/Ann_A_0002.jpg", "Bo_B/Bo_B_0001.jpg"
    touch(tmp_path / "lfw", a1, a2, b1)
    with pytest.raises(InputError, match="no pairs.txt"):
        listed("lfw", tmp_path / "lfw")
    pairs = "Ann_A\t1\t2\nAnn_A\t2\tBo_B\t1\n"
    (tmp_path / "pairs.txt").write_text("2\t1\n" + pairs * 2)
    listing = list_photos(SourceConfig(source="lfw", input=str(tmp_path / "lfw")))
    assert [(x.fold, x.first, x.second, x.same) for x in listing.pairs] == [
        (fold, *pair) for fold in (1, 2) for pair in ((a1, a2, True), (a2, b1, False))
    ]
    (tmp_path / "pairs.txt").write_text("2\t1\n" + pairs + "Ann_A\n")
    with pytest.raises(InputError, match="line 4"):
        listed("lfw", tmp_path / "lfw")
