"""The classes of English words by which messages are routed, and names are told from grammar."""


def as_called(words: str, name: str) -> str:
    """A target's name: the words that found it, unless they are such as any message has."""
    slight = all(w in GRAMMAR or (w.isascii() and len(w) < 3) for w in words.casefold().split())
    begins = name.startswith(f"{words.strip().title()} ")
    return name if slight and not begins else words


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _nouns(text: str) -> frozenset[str]:
    """Each word with its regular plural. A misspelt form matches nothing, so does no harm."""
    return frozenset(
        form for word in text.split() for form in (word, f"{word}s", f"{word}es", f"{word[:-1]}ies")
    )


# Grammar

QUESTION_WORDS = _words("what which who whom whose when where why how")
AUXILIARIES = _words("""
    am is are was were be been do does did has have had can could will would shall should may might
    must
""")
PREPOSITIONS = _words("""
    about above across after against along among around as at before behind below between by down
    during for from in inside into near of off on onto out over per since than through till to
    under until up upon with within without
""")
# The two people in the chat. "Us" is left out, because in lower case it is mostly the country.
SPEAKERS = _words("i me my mine myself we our ours ourselves you your yours yourself u ur ya")
THIRD_PERSONS = _words("he him his she her hers it its they them their theirs")
DEMONSTRATIVES = _words("this these those")
GRAMMAR = (
    QUESTION_WORDS
    | AUXILIARIES
    | PREPOSITIONS
    | SPEAKERS
    | THIRD_PERSONS
    | DEMONSTRATIVES
    | _words("""
        's a an the that there here and or but if so then not no yes hello any some all each every
        both either many much more most less few other another such very too also just only really
        exactly ever still even like please thanks someone anybody somebody everyone something
        everything nothing
    """)
)

# Verbs that, at the head of a sentence, give an order.
COMMANDS = _words("""
    activate add adjust alert analyse analyze answer append apply archive arrange ask attach block
    book brew brighten bring browse build buy call cancel change charge choose clean clear click
    close compile complain complete compose confirm connect contact continue copy create deactivate
    decrease delete deliver design dial dim disable disconnect dismiss download draft draw drop edit
    email enable enter erase execute export extract fetch file fill fix follow forget format
    forward freeze generate give go grab hear help import include increase inform insert install
    invite jot keep launch leave let listen load lock log lower mail make mark message monitor move
    mute navigate note notify open order organise organize pause pay phone pick ping place plan play
    plot post prepare print proofread publish put queue raise rate read record redeem remember
    remind remove rename renew rent reorder repeat rephrase replace replay reply report request
    reschedule research reserve reset respond restart resume review rewrite ring run save say scan
    schedule scrape send set share shuffle shut sign silence sing skip snooze sort speak start stop
    submit subscribe summarise summarize switch sync take talk tell text throw track transcribe
    transfer translate try tune turn tweet type undo unlock unmute unsubscribe update upload use
    wake warn watch write
""")

# The owner's world

# Words that are about the owner's data, devices or people almost wherever they occur.
PRIVATE = _nouns("""
    agenda alarm appointment appt calendar calender deadline errand itinerary meeting reminder
    reservation booking timer todo checklist rsvp standup invitation email mail gmail inbox
    voicemail sms dm notification attachment sender spam contact pdf doc docx spreadsheet folder
    screenshot clipboard workspace download paragraph playlist podcast audiobook thermostat ac
    roomba kitchen bedroom bathroom hallway wifi bluetooth setting password passcode account
    paycheck payday payment payslip invoice receipt refund transaction transfer withdrawal checkbook
    chequebook pin topup pto apr atm subscription verification delivery takeaway takeout parcel
    package shipment uber lyft taxi cab mom mum mommy mummy dad daddy grandma grandpa granny hubby
    boss coworker colleague roommate landlord dentist assistant bot chatbot localgem joke poem
""") | _words("""
    unread overdue pending replied responded emailed mailed texted messaged phoned tweeted posted
    remind reminded scheduled rescheduled booked invited attending ordered declined verify snoozed
    muted unlocked synced groceries grocery shopping savings checking contactless
    aforementioned yet already again instead else anymore upstairs downstairs indoors
""")

# Words of the owner's day that trivia uses too: they count only in a message with little else.
DOMESTIC = _nouns("""
    event party schedule plan task list item note message text call chat reply conference session
    birthday anniversary lunch dinner class lesson practice interview trip vacation holiday flight
    ticket hotel room table ride commute traffic route address phone number
    file document page chapter section slide photo pic picture image video link report project
    draft code script error log job client customer office work home post tweet feed follower
    track radio station volume speaker
    light lamp bulb door lock garage house oven heater heating fan plug socket
    vacuum dishwasher washer dryer laundry coffee camera tv device laptop computer screen app
    battery disk cpu ram server printer car tire tyre tank oil fuel gas
    card credit debit bank balance bill fee charge check cheque cash money fund deposit limit
    statement reward point tax insurance income salary order purchase application request status
    identity friend kid doctor vet plumber pet tab window program browser mode voice
    accent tune facebook twitter instagram whatsapp slack ai contract lease paper article wedding
    rent rental clause column
""") | _words("""
    due left remaining playing listening arrive arrives arriving planned saved sent received busy
    free available ready running locked said say send spent paid pay owe owes cancel
    cancelled canceled accepted supported approved expire delivered added missed meet upcoming
    mentioned anyone open
""")

FIRST_NAMES = _words("""
    aaron adam ahmed alex ali alice amanda amy andrew andy angela ann anna anne ashley barbara becky
    ben beth betty bob bobby brad brenda brian carl carlos carol charlie chloe chris cindy claire
    dan daniel danny dave david debbie diana donna ed emily emma eric frank fred gary george greg
    hannah harry heather helen jack jake james jamie jane janet jason jeff jen jennifer jenny jeremy
    jess jessica jill jim jimmy joan joe joey john jon josh julia julie justin karen kate kathy
    katie kelly ken kevin kim kyle larry laura lauren linda lisa liz lucy luke maria mark mary matt
    megan melissa michael michelle mike molly nancy natalie nick nicole olivia pam pat paul pete
    peter phil priya rachel raj rebecca richard rick rob robert ron ryan sally sam samantha sandra
    sara sarah scott sean sharon sophie stacy stephanie steve steven sue susan ted tim tina todd tom
    tommy tony tyler
""")

# The public world

WEATHER = _nouns("""
    weather forecast rain snow storm thunderstorm blizzard hurricane tornado fog frost hail sleet
    drizzle wind humidity precipitation rainfall snowfall sunrise sunset sunshine pollen smog uv
    umbrella raincoat jacket coat sunscreen temperature temp
""") | _words("""
    raining rainy snowing snowy sunny cloudy overcast windy foggy stormy humid chilly freezing hot
    hotter cold colder warm warmer temperate
""")
# Topics that need no subject, as the lookup knows the time and the place.
BULLETINS = WEATHER | _words("news headline headlines bitcoin nasdaq dow ftse")
CURRENCIES = _nouns("""
    dollar euro pound sterling yen yuan peso rupee franc ruble rouble lira dinar dirham baht krona
    usd eur gbp jpy cny inr cad aud chf mxn btc eth ethereum
""")
# What is asked about a subject. With one, they make a query even without a question word.
ATTRIBUTES = _nouns("""
    price cost stock exchange conversion worth population capital currency timezone zone distance
    height length depth size age definition meaning synonym antonym origin etymology spelling
    pronunciation abbreviation symptom cause effect difference history fact biography cast lyric
    author founder inventor winner score standing result recipe ingredient calorie nutrition
    nutrient review rating attraction benefit advantage
    treatment function purpose location
""") | _words("mean means average versus vs nutritional types")
# Food and travel, where the answer to "should I" is the same whoever asks.
ADVICE = _nouns("""
    cook bake boil roast grill fry reheat eat recipe ingredient calorie freezer fridge healthy
    nutritious edible travel visit tourist destination sight airline luggage baggage
    carryon visa vaccine vaccination immunization converter adapter outlet voltage
""") | _words("cooking baking traveling travelling visiting safe")
# Words that place a message in the world at large.
WORLDLY = _nouns("""
    world country nation state city continent island river ocean sea mountain lake planet earth
    moon sun animal species element language religion god bible war battle empire century
    president king queen minister government election law constitution economy market inflation
    film movie series season episode novel character actor actress sport league cup championship
    olympic football soccer baseball basketball cricket tennis nba nfl
""") | _words("""
    invented discovered founded born died won win wins beat sang wrote directed starred voiced
    plays famous known largest biggest tallest highest longest smallest oldest fastest richest
    ancient national american british
""")

# Neither

# Times that are counted from today, as in a diary.
NEAR_TIMES = _nouns("""
    today tonight tomorrow yesterday morning afternoon evening weekend week monday tuesday
    wednesday thursday friday saturday sunday noon pm oclock
""") | _words("later earlier recently lately soon")
JUDGEMENTS = _words("good bad great nice lovely awful terrible too so very")
# Words too general to say what a question is about.
VAGUE = (
    NEAR_TIMES
    | _nouns("""
        thing stuff one name kind type sort way time day date month year hour minute night moment
        place person people part step option idea answer question reason problem issue detail
        example source summary total amount rate minimum maximum info information word title topic
        song album artist singer music band team family wife husband sister brother mother father
        life process procedure update change january february march april june july august september
        october november december
    """)
    | _words("""
        now currently current right next last latest recent new first second third previous same
        old long far big good bad better best worse wrong true ok okay fine sure possible important
        cheaper cheapest anything go goes going gone get gets got take takes took make makes made
        doing done happen happens happened happening need needs want look looks looking come comes
        came know think use used help start starts begin end ends finish finished live lives
        called set coming leave send write ask says two three four five six seven eight nine ten
    """)
)
